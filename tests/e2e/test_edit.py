"""`berth edit`, and the options of `berth retry` and `berth requeue`."""

import re

import pytest
from rig import GIB, outcomes, until

ECHO = ["sh", "-c", "echo $WORD"]
SEARCH = ["--gpus", "0", "--optimize", "loss:min", "x=uniform:0:1"]
LOSS = ["sh", "-c", "echo loss={x}"]


def started_order(berth, *ids):
    jobs = [job for id in ids for job in berth.jobs(id)]
    return [job["id"] for job in sorted(jobs, key=lambda job: job["started"])]


def test_a_waiting_job_runs_with_its_new_resources_and_variables(berth):
    job = berth.submit("--hold", "--env", "WORD=old", "--env", "WORDS=kept", "--", *ECHO)
    berth("edit", job, "--gpu-mem", "6G", "--devices", "2", "--env", "WORD=new", "--name", "n")
    berth("release", job)
    view = berth.finish(job)
    assert (view["gpus"], view["gpu_mem"], view["lease"]) == ([2], 6 * GIB, "share")
    assert view["name"] == "n" and berth.log(job) == "new\n"
    expected = ["hold", "env=WORDS=kept", "gpu-mem=6G", "devices=2", "env=WORD=new", "name=n"]
    assert view["options"] == view["history"][0]["options"] == expected


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("--gpus 0.25", "--gpu-mem 16G", ["gpu-mem=16G"]),
        ("--gpus 2", "--gpu-mem 16G", ["gpus=2", "gpu-mem=16G"]),
        ("--gpu-mem 8G", "--gpus 1", ["gpus=1"]),
        ("--gpu-mem auto", "--gpus 2 --gpu-mem 4G", ["gpus=2", "gpu-mem=4G"]),
        ("--gpu-mem 8G --devices 1 --peers", "--gpus 0", ["gpus=0"]),
        ("--gpus 0", "--devices 1", ["devices=1"]),
        ("--timeout 1h --preemptible --cpus 1", "--unset timeout,preemptible", ["cpus=1"]),
        ("--env A=1 --env AB=2", "--unset env=A", ["env=AB=2"]),
        ("--env A=1 --env AB=2", "--unset env --env C=3", ["env=C=3"]),
    ],
)
def test_a_change_replaces_the_options_that_it_contradicts(berth, before, change, after):
    job = berth.submit("--hold", *before.split(), "--", "true")
    berth("edit", job, *change.split())
    assert berth.show(job)["options"] == ["hold", *after]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--gpu-mem 100G", "the largest GPU that it may use can give"),
        ("--gpus 3", "may use only 2"),
        ("--devices 3", "CUDA_VISIBLE_DEVICES allows only 0,1"),
        ("--gpu-mem 8", "needs a unit"),
        ("--gpu-mem 8G --no-guard", "drop --no-guard"),
        ("--after 1", "--after cannot be changed; cancel the work"),
        ("--hold", "use 'berth hold'"),
        ("--unset colour", "--colour cannot be changed"),
        ("--unset timeout=1h", "--unset timeout"),
        ("--max-trials 5", "only a search"),
        ("--metric loss=(", "loss"),
        pytest.param("--on-end " + "x" * 70000, "move it into a script", id="long hook"),
        ("", "there is nothing to change"),
    ],
)
def test_an_edit_is_checked_like_a_submission_and_a_refusal_changes_nothing(berth, change, message):
    wide = berth.submit("--hold", "--", "true")
    narrow = berth.submit("--hold", "--", "true", env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert message in berth("edit", wide, narrow, *change.split(), code=2).stderr
    assert [job["options"] for job in berth.jobs()] == [["hold"], ["hold"]]


def test_a_higher_priority_moves_a_job_or_one_trial_to_the_front(berth):
    berth.simulate("1x24G")
    berth.start_job()
    sweep, job = berth.sweep("n=1,2,3", "--", "true"), berth.submit("--", "true")
    berth("edit", job, "--priority", "1")
    berth("edit", f"{sweep}.3", "--priority", "2")
    berth.open()
    berth("wait", "--all")
    assert started_order(berth, sweep, job) == ["2.3", "3", "2.1", "2.2"]


def test_the_rest_of_a_batch_changes_and_its_running_jobs_keep_their_options(berth):
    sweep = berth.sweep(
        "--gpu-mem", "2G", "--max-parallel", "1", "n=1,2,3", "--", *berth.gate(), "say={n}"
    )
    berth.reach(f"{sweep}.1", "running")
    berth("edit", f"{sweep}.3", "--cpus", "1")
    berth("edit", sweep, "--gpu-mem", "auto")
    berth("edit", sweep, "--gpu-mem", "4G", "--max-parallel", "3")
    berth.reach(f"{sweep}.3", "running")
    berth.kill_daemon()
    berth.why(sweep)
    first = berth.show(f"{sweep}.1")
    assert (first["lease"], first["gpu_mem"]) == ("share", 2 * GIB)
    berth.open()
    berth("wait", sweep)
    ran_with = [job["history"][0]["options"] for job in berth.jobs(sweep)]
    assert ran_with[0] == ["gpu-mem=2G", "max-parallel=1"]
    assert "cpus=1" in ran_with[2] and "cpus=1" not in ran_with[1]
    assert berth.show(sweep)["options"] == ["gpu-mem=4G", "max-parallel=3"]


def test_an_edit_of_a_million_jobs_survives_the_daemon_and_spares_those_that_differ(berth):
    sweep = berth.sweep("--hold", "--gpus", "0", "n=range:1:1000000", "--", *ECHO)
    berth("edit", f"{sweep}.999999", "--env", "WORD=own", "--retries", "2")
    berth("edit", sweep, "--retries", "1")
    berth.kill_daemon()
    assert berth.show(f"{sweep}.5")["options"] == ["hold", "gpus=0", "retries=1"]
    berth("release", f"{sweep}.999999")
    assert berth.finish(f"{sweep}.999999")["options"][2:] == ["env=WORD=own", "retries=1"]
    assert berth.log(f"{sweep}.999999") == "own\n"
    assert "for a whole batch" in berth("edit", f"{sweep}.5", "--name", "x", code=2).stderr


def test_a_running_jobs_time_limit_can_be_lifted_and_lowered(berth):
    job, _ = berth.start_job("--timeout", "1h")
    berth("edit", job, "--unset", "timeout")
    assert berth.show(job)["history"][0]["options"] == []
    berth.kill_daemon()
    berth("edit", job, "--timeout", "1ms")
    view = berth.finish(job)
    assert view["reason"] == "timeout" and view["history"][0]["options"] == ["timeout=1ms"]


def test_a_raised_time_limit_lets_a_job_outlast_its_first_one(berth):
    raise_own = "berth edit $BERTH_JOB_ID --timeout 1h && exec puppet await=gate"
    job = berth.submit("--gpus", "0", "--cpus", "0", "--timeout", "3s", "--", "sh", "-c", raise_own)
    berth.reach(job, "running")
    clock = berth.submit("--gpus", "0", "--cpus", "0", "--timeout", "3.2s", "--", *berth.gate())
    assert berth.finish(clock)["reason"] == "timeout"
    berth.open()
    assert berth.finish(job)["state"] == "done"


def test_what_has_started_or_finished_is_refused_with_the_command_that_can_change_it(berth):
    job, _ = berth.start_job()
    assert f"'berth requeue {job}'" in berth("edit", job, "--gpus", "2", code=2).stderr
    berth.open()
    berth("wait", job)
    assert f"'berth retry {job}'" in berth("edit", job, "--gpus", "2", code=2).stderr
    assert f"'berth retry {job}'" in berth("requeue", job, code=2).stderr
    berth("edit", job, "--name", "baseline")
    assert berth.show("baseline")["id"] == job


def test_a_waiting_berth_run_can_be_edited_but_not_made_restartable(berth):
    berth("pause")
    run = berth.start(berth.program, "run", "--", "sh", "-c", "echo $BERTH_VISIBLE_DEVICES")
    until(berth.jobs)
    assert "for queued jobs" in berth("edit", "1", "--preemptible", code=2).stderr
    berth("edit", "1", "--gpus", "2", "--devices", "1,3")
    berth("resume")
    assert run.communicate()[0] == "1,3\n"


def test_a_retry_by_reason_changes_only_the_jobs_that_it_queues(berth):
    steps = "step=alloc=1G,alloc=6G,exit=3,alloc=7G"
    sweep = berth("sweep", "--gpus", "0.2", steps, "--", "puppet", "{step}", code=1)
    line = next(line for line in sweep.stderr.splitlines() if "berth retry" in line)
    words = line[line.index("berth retry") :].split()
    assert words == ["berth", "retry", "1", "--reason", "gpu-memory", "--gpu-mem", "10G"]
    berth(*words[1:])
    berth("wait", "1", code=1)
    jobs = berth.jobs("1")
    assert list(map(outcomes, jobs)) == [
        ["done"],
        ["gpu-memory", "done"],
        ["exit"],
        ["gpu-memory", "done"],
    ]
    assert [attempt["options"] for attempt in jobs[1]["history"]] == [["gpus=0.2"], ["gpu-mem=10G"]]
    assert jobs[2]["options"] == berth.show("1")["options"] == ["gpus=0.2"]


@pytest.mark.parametrize(
    ("machine", "job", "cure"),
    [
        ("1x24G", "--gpu-mem 1G puppet alloc=10G", "gpu-memory --gpu-mem 13G"),
        ("1x24G", "--gpu-mem 16G puppet alloc=20G", "gpu-memory --gpus 1"),
        ("1x24G,1x40G", "puppet alloc=30G", "gpu-memory --gpu-mem 39G"),
        ("1x24G", "--gpu-mem 16G puppet alloc=30G", None),
        ("1x24G", "--timeout 100ms sleep 999", "timeout --timeout 1s"),
        ("1x24G", "false", None),
    ],
)
def test_a_retry_is_suggested_only_where_it_could_help(berth, machine, job, cure):
    said = berth.simulate(machine)("submit", "--wait", *job.split(), code=1).stderr
    assert re.findall("berth retry 1 --reason (.*)", said) == ([cure] if cure else [])


def test_a_retry_that_matches_no_job_keeps_the_options(berth):
    job = berth.submit("--", "false")
    berth("wait", job, code=1)
    said = berth("retry", job, "--reason", "timeout,lost", "--gpus", "2").stderr
    assert "nothing was queued" in said and berth.show(job)["options"] == []
    sweep = berth.sweep("n=1,2", "--", "true")
    berth("wait", sweep)
    berth("retry", sweep, "--failed", "--name", "other")
    assert berth.show(sweep)["options"] == []
    assert "gpu-memory" in berth("retry", job, "--reason", "oom", code=2).stderr


def test_a_retried_trial_with_other_options_keeps_its_place(berth):
    berth.simulate("1x24G")
    steps = "step=exit=1,await=gate,say=3,say=4"
    sweep = berth.sweep(steps, "--", "puppet", "{step}")
    berth.reach(f"{sweep}.2", "running")
    berth("retry", sweep, "--failed", "--timeout", "1h")
    berth.open()
    berth("wait", sweep, code=1)
    assert started_order(berth, sweep) == ["1.2", "1.1", "1.3", "1.4"]


def test_jobs_that_were_cancelled_in_bulk_are_retried_with_options_in_bulk(berth):
    sweep = berth.sweep("--hold", "--gpus", "0", "n=1,2,3", "--", *ECHO)
    berth("cancel", sweep)
    berth("pause")
    berth("retry", sweep, "--env", "WORD=again", "--max-parallel", "1")
    berth.kill_daemon()
    berth("resume")
    berth("wait", sweep)
    assert berth.log(sweep).count("again\n") == 3
    assert berth.show(sweep)["options"] == ["hold", "gpus=0", "max-parallel=1"]


def test_skip_done_goes_by_the_variables_that_a_trial_ran_with(berth):
    sweep = berth.sweep("--hold", "--gpus", "0", "n=1,2", "--", *ECHO)
    berth("edit", f"{sweep}.2", "--env", "WORD=other")
    berth("release", sweep)
    berth("wait", sweep)
    again = berth("sweep", "--skip-done", "--dry-run", "--gpus", "0", "n=1,2", "--", *ECHO)
    assert again.stdout.endswith("--n=2\n") and again.stdout.count("\n") == 1


def test_a_search_can_be_shortened_and_extended_with_its_followers(berth):
    search = berth.sweep("--hold", "--max-trials", "50", *SEARCH, "--", *LOSS)
    follower = berth.submit("--gpus", "0", "--after-each", search, "--", "true")
    berth("edit", search, "--max-trials", "2")
    berth("edit", search, "--max-trials", "4")
    berth("release", search)
    berth("wait", search, follower)
    assert berth.states(search) == berth.states(follower) == ["done"] * 4
    assert "has begun 4 settings" in berth("edit", search, "--max-trials", "3").stderr
    berth("edit", search, "--max-trials", "6")
    berth("wait", search)
    assert len({job["params"]["x"] for job in berth.jobs(search) if job["state"] == "done"}) == 6


def test_a_search_gets_no_more_trials_than_it_has_settings_and_none_once_cancelled(berth):
    options = ["--hold", "--optimize", "loss:min", "--mean-over", "seed", "--max-trials", "2"]
    search = berth.sweep(*options, "x=1,2,3", "seed=1,2", "--", *LOSS)
    assert "can choose from 3" in berth("edit", search, "--max-trials", "9").stderr
    assert berth.show(search)["size"] == 6
    berth("edit", search, "--max-trials", "1")
    berth("cancel", search)
    assert "--learn-from" in berth("edit", search, "--max-trials", "2", code=2).stderr


def test_a_batch_has_a_limit_on_its_sets_of_options(berth):
    sweep = berth.sweep("--hold", "n=range:1:2000", "--", "true")
    ids = [f"{sweep}.{n}" for n in range(1, 1025)]
    for bit in range(9):
        berth("edit", *(id for n, id in enumerate(ids) if n >> bit & 1), "--env", f"B{bit}=1")
    said = berth("edit", *ids[512:], "--env", "B9=1", code=2).stderr
    assert "up to 1000 different sets" in said
    berth("edit", *ids[1:256], *(f"--env=B{bit}=0" for bit in range(8)))
    berth("edit", *ids[512:700], "--env", "B9=1")
    berth.kill_daemon()
    assert berth.show(ids[513])["options"] == ["hold", "env=B0=1", "env=B9=1"]
    assert berth.show(ids[256])["options"] == ["hold", "env=B8=1"]
    berth("edit", *ids[700:], "--env", "B9=1")


def test_a_halted_sweep_is_told_to_edit_its_held_trials_too(berth):
    options = ["--gpu-mem", "1G", "--max-parallel", "1", "n=range:1:6"]
    said = berth("sweep", *options, "--", "puppet", "alloc=2G", "say={n}", code=1).stderr
    assert "berth edit 1 --gpu-mem 3G\n" in said


def test_a_job_that_is_already_being_ended_is_not_promised_more(berth):
    script = "trap 'echo >told' TERM; until [ -e gate ]; do sleep 0.05; done"
    job = berth.submit("--timeout", "500ms", "--grace", "1h", "--", "sh", "-c", script)
    berth.read("told")
    for command in ("edit", "requeue"):
        assert "already being ended" in berth(command, job, "--timeout", "1h", code=2).stderr


def test_an_auto_job_that_is_confined_to_a_gpu_that_it_has_outgrown_does_not_wait_for_ever(berth):
    berth.simulate("1x8G,1x24G")
    berth.start_job("--devices", "1")
    job = berth.submit("--gpu-mem", "auto", "--", "puppet", "alloc=12G")
    until(lambda: berth.show(job)["restarts"] == 1)
    berth("edit", job, "--devices", "0")
    assert berth.finish(job)["reason"] == "gpu-memory"
