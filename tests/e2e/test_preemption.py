"""--preemptible and `berth requeue`. Unit tests cover the choice of the jobs that give way."""

import os

from rig import outcomes, until

SAVES = ["puppet", "trap", "alloc=1G", "say=up", "await=gate"]
STUBBORN = ["sh", "-c", "trap 'touch told' TERM; echo up; until [ -e saved ]; do sleep 0.05; done"]


def start(berth, *options, command=SAVES):
    job = berth.submit(*options, "--", *command)
    until(lambda: "up" in berth.log(job))
    return job


def test_a_job_gives_way_saves_and_runs_again_before_later_jobs_with_no_retry_spent(berth):
    berth.simulate("1x24G")
    victim = start(berth, "--preemptible")
    later = berth.submit("--", "true")
    urgent = berth.submit("--priority", "1", "--", "true")
    berth("wait", urgent)
    berth.open()
    berth("wait", "--all")
    view = berth.show(victim)
    assert outcomes(view) == ["preempted", "done"]
    assert (view["preemptions"], view["restarts"]) == (1, 0)
    assert view["started"] < berth.show(later)["started"]
    assert berth.log(victim, "--attempt", "1") == (
        f"up\nsaved\nberth: ended to make room for job {urgent}, and queued again (--preemptible)\n"
    )


def test_no_job_gives_way_needlessly(berth):
    berth.simulate("2x24G")
    kept = [start(berth, "--preemptible"), start(berth)]
    for options in ([], ["--priority", "1", "--gpus", "2"], ["--priority", "2", "--hold"]):
        berth.why(berth.submit(*options, "--", "true"))
    berth("wait", berth.submit("--priority", "1", "--gpus", "0", "--", "true"))
    berth("pause")  # Once one of the two has ended, the other would rightly give way.
    berth.open()
    berth("wait", *kept)
    assert [outcomes(berth.show(job)) for job in kept] == [["done"], ["done"]]


def test_a_sweep_of_urgent_trials_ends_the_youngest_jobs_and_only_as_many_as_it_needs(berth):
    jobs = [start(berth, "--preemptible") for _ in range(4)]
    urgent = berth.sweep("--priority", "5", "n=1,2", "--", *berth.gate("urgent"), "say={n}")
    until(lambda: berth.states(urgent) == ["running"] * 2)
    assert [berth.show(job)["state"] for job in jobs] == ["running"] * 2 + ["queued"] * 2


def test_the_first_to_give_way_does_not_start_again_while_another_saves(berth):
    berth.simulate("2x24G")
    share = ["--preemptible", "--gpu-mem", "10G", "--devices", "0"]
    quick, slow = start(berth, *share), start(berth, *share, "--grace", "1h", command=STUBBORN)
    start(berth)
    urgent = berth.submit("--priority", "1", "--", *berth.gate("urgent"))
    berth.reach(quick, "queued")
    until((berth.cwd / "told").exists)
    berth.kill_daemon()
    assert f"job {slow} is giving way" in berth.why(urgent)
    assert f"is kept for job {urgent}" in berth.why(quick)
    assert "is being ended to queue again" in berth.why(slow)
    berth.open("saved")
    berth.reach(urgent, "running")
    assert outcomes(berth.show(quick)) == outcomes(berth.show(slow)) == ["preempted"]


def test_cores_are_won_back_too_and_a_running_job_can_be_made_preemptible(berth):
    one_core = {min(os.sched_getaffinity(0))}
    berth.defaults = {"preexec_fn": lambda: os.sched_setaffinity(0, one_core)}
    options = ["--gpus", "0"]
    victim = start(berth, *options, command=["puppet", "say=up", "await=gate"])
    urgent = berth.submit(*options, "--priority", "1", "--", "true")
    assert "waits for" in berth.why(urgent)
    berth("edit", victim, "--preemptible")
    berth("wait", urgent)
    assert outcomes(berth.show(victim))[0] == "preempted"


def test_a_sweep_that_is_given_a_higher_priority_does_not_preempt_its_own_trials(berth):
    berth.simulate("1x24G")
    sweep = berth.sweep("--preemptible", "n=1,2", "--", *berth.gate(), "say={n}")
    berth.reach(f"{sweep}.1", "running")
    berth("edit", sweep, "--priority", "3")
    berth.why(sweep)
    berth.open()
    berth("wait", sweep)
    assert list(map(outcomes, berth.jobs(sweep))) == [["done"], ["done"]]


def test_an_auto_job_is_not_sent_to_a_gpu_of_its_own_for_having_given_way(berth):
    berth.simulate("1x24G")
    victim = start(berth, "--preemptible", "--gpu-mem", "auto")
    for attempt in range(2, 6):
        berth("wait", berth.submit("--priority", "1", "--", "true"))
        until(lambda attempt=attempt: berth.show(victim)["attempts"] == attempt)
    view = berth.show(victim)
    assert (view["preemptions"], view["restarts"]) == (4, 0)


def test_requeue_starts_a_job_again_with_other_options_and_a_cancellation_overrides_it(berth):
    job = start(berth, "--gpu-mem", "2G")
    berth("requeue", job, "--devices", "3")
    view = until(lambda: (view := berth.show(job))["attempts"] == 2 and view)
    assert outcomes(view) == ["requeued", None] and view["gpus"] == [3]
    assert "saved" in berth.log(job, "--attempt", "1")

    slow = start(berth, "--grace", "1h", command=STUBBORN)
    berth("requeue", slow)
    cancel = berth.start(berth.program, "cancel", slow)
    until(lambda: "to queue again" not in berth.why(slow))
    berth.open("saved")
    assert cancel.wait() == 0 and outcomes(berth.show(slow)) == ["cancelled"]


def test_what_cannot_run_again_is_refused(berth):
    assert "for queued jobs" in berth("run", "--preemptible", "--", "true", code=125).stderr
    held = berth.submit("--hold", "--", "true")
    assert "in the queue already" in berth("requeue", held, code=2).stderr
    inside = berth("run", "--", "sh", "-c", "berth requeue $BERTH_JOB_ID", code=2)
    assert "belongs to a 'berth run'" in inside.stderr


def test_max_parallel_limits_the_preemptions_for_a_batch_whose_jobs_differ(berth):
    berth.simulate("2x24G")
    older, _ = start(berth, "--preemptible"), start(berth, "--preemptible")
    options = ["--hold", "--priority", "1", "--max-parallel", "1"]
    urgent = berth.sweep(*options, "n=1,2,3", "--", *berth.gate("urgent"), "say={n}")
    berth("edit", f"{urgent}.2", "--env", "A=1")
    berth("release", urgent)
    berth.reach(f"{urgent}.1", "running")
    berth.open()
    assert outcomes(berth.finish(older)) == ["done"]
