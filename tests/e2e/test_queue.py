"""Queueing, ordering and acting on jobs."""

import os
import signal

import pytest
from rig import BERTH, Process, until


def test_a_sweep_uses_every_gpu_and_the_rest_follow_as_they_free(berth):
    script = 'echo $CUDA_VISIBLE_DEVICES "$@"; exec puppet uuid await=gate-$BERTH_JOB_ID'
    sweep = berth.start(
        BERTH, "sweep", "window=100,200,300,400", "seed=[1,2]", "--", "sh", "-c", script, "sh"
    )
    until(lambda: berth.states() == ["running"] * 4 + ["queued"] * 4)
    assert sorted(job["gpus"] for job in berth.jobs()[:4]) == [[0], [1], [2], [3]]
    assert "waits for a free GPU: GPU 0 runs job 1." in berth.why("1.5")
    assert "behind job 1.5" in berth.why("1.8")

    berth.open("gate-1.3")
    assert berth.reach("1.5", "running")["gpus"] == berth.show("1.3")["gpus"]
    for number in range(1, 9):
        berth.open(f"gate-1.{number}")
    table, progress = sweep.communicate()
    assert sweep.returncode == 0
    assert "8/8" in progress
    assert [row.split()[:4] for row in table.splitlines()][::8] == [
        ["ID", "window", "seed", "STATE"],
        ["1.8", "400", "2", "done"],
    ]
    uuids = [gpu["uuid"] for gpu in berth.json("gpus")]
    job = berth.show("1.4")
    assert job["params"] == {"window": "200", "seed": "2"}
    assert berth.log("1.4") == f"{job['gpus'][0]} --window=200 --seed=2\n{uuids[job['gpus'][0]]}\n"


def test_json_has_the_promised_members(berth):
    berth("submit", "--wait", "--", "sh", "-c", "echo loss: 0.5; exit 3", code=1)
    expected = {
        "id": "1",
        "state": "failed",
        "reason": "exit",
        "exit_code": 3,
        "attempts": 1,
        "command": ["sh", "-c", "echo loss: 0.5; exit 3"],
        "gpus": [0],
        "gpu_mem_peak": 0,
        "params": {},
        "metrics": {"loss": 0.5},
    }
    assert expected.items() <= berth.show("1").items()
    assert berth.json("ls") == [berth.show("1")]
    assert "failed (exit 3)" in berth("ls").stdout


def test_a_file_of_commands_is_a_batch(berth):
    lines = "echo one\n\n# a note\nexit 4\necho $BERTH_JOB_ID | tr . :\n"
    done = berth("submit", "--gpus", 0, "--wait", "--from", "-", stdin=lines, code=1)
    assert done.stdout == "1\n"
    assert "job 1.2 failed with exit code 4" in done.stderr
    assert berth.states("1") == ["done", "failed", "done"]
    assert berth.log("1") == "==> 1.1 <==\none\n==> 1.2 <==\n==> 1.3 <==\n1:3\n"


def test_a_large_job_starts_under_a_stream_of_small_ones(berth):
    first = berth.submit("--", *berth.gate())
    large = berth.submit("--gpus", 4, "--", "true")
    stream = berth.sweep("n=range:1:40", "--", "true")
    assert f"kept for job {large}" in berth.why(stream)
    berth.open()
    berth("wait", first, large, stream)
    assert berth.show(large)["started"] < berth.show(f"{stream}.1")["started"]


def test_a_job_that_waits_for_a_sample_of_the_gpus_is_not_overtaken(berth):
    berth.simulate("24G")("pause")
    note = ["--", "sh", "-c", "echo $BERTH_JOB_ID >>order"]
    ordinary = berth.submit(*note)
    berth("gpus")
    (probe,) = (pid for pid in berth.processes() if Process(pid).name == "berth-probe")
    os.kill(probe, signal.SIGSTOP)
    urgent = berth.submit("--priority", "1", *note)
    berth("resume")
    os.kill(probe, signal.SIGCONT)
    berth("wait", "--all")
    assert berth.read("order").split() == [urgent, ordinary]


def test_priority_goes_first(berth):
    berth.simulate("24G")("pause")
    for priority in (0, -5, 7):
        berth.sweep("--priority", priority, "n=1,2", "--", "sh", "-c", "echo $BERTH_JOB_ID >>order")
    berth("resume")
    berth("wait", "--all")
    assert berth.read("order").split() == ["3.1", "3.2", "1.1", "1.2", "2.1", "2.2"]


def test_max_parallel_limits_a_batch(berth):
    batch = berth.sweep("--max-parallel", 2, "n=1,2,3", "--", "sh", "-c", "puppet await=gate")
    assert "--max-parallel" in until(lambda: "1.3" in (why := berth.why(batch)) and why)
    assert berth.states() == ["running", "running", "queued"]
    berth.open()
    berth("wait", batch)


def test_dependencies_wait_and_pass_on_failure(berth):
    batch = berth.sweep("code=0,1", "--", "puppet", "await=gate", "exit={code}")
    after_good = berth.submit("--after", f"{batch}.1", "--", "true")
    after_all = berth.sweep("--after", batch, "n=1,2", "--", "true")
    further = berth.submit("--after", f"{after_good},{after_all}", "--hold", "--", "true")
    assert f"waits for job {batch}.1 to finish" in berth.why(after_good)
    berth.open()
    assert berth.finish(after_good)["state"] == "done"
    assert berth.finish(further)["reason"] == "dependency"
    assert [(j["reason"], j["attempts"]) for j in berth.jobs(after_all)] == [("dependency", 0)] * 2
    assert "retry that too" in berth("retry", after_all, code=2).stderr


def test_retrying_a_chain_runs_it_in_order(berth):
    first = berth.submit("--", "test", "-e", "mended")
    second = berth.submit("--after", first, "--", "true")
    assert berth.finish(second)["reason"] == "dependency"
    berth.open("mended")
    berth("retry", second, first)
    berth("wait", second)
    assert berth.show(first)["ended"] <= berth.show(second)["started"]


def test_each_attempt_has_its_own_log_and_the_same_folder(berth):
    script = 'echo x >>"$BERTH_JOB_DIR/n"; echo try $BERTH_ATTEMPT; test $BERTH_ATTEMPT = 3'
    job = berth.finish(berth.submit("--retries", 5, "--", "sh", "-c", script))
    assert (job["state"], job["attempts"]) == ("done", 3)
    assert [berth.log("1", "--attempt", n) for n in (1, 2)] == ["try 1\n", "try 2\n"]
    assert berth.log("1") == "try 3\n"
    assert (berth.cwd / job["folder"] / "n").read_text() == "x\n" * 3
    assert berth.finish(berth.submit("--retries", 1, "--", "false"))["attempts"] == 2


def test_hold_release_and_cancel_work_on_batches_and_their_jobs(berth):
    batch = berth("sweep", "--hold", "n=range:1:6", "--", "true").stdout.strip()
    assert "berth release 1" in berth.why(f"{batch}.2")
    berth("cancel", f"{batch}.5")
    berth("release", f"{batch}.3")
    berth("wait", f"{batch}.3")
    assert berth.states() == ["held", "held", "done", "held", "cancelled", "held"]
    berth("pause")
    berth("release", batch)
    berth("hold", f"{batch}.1")
    berth("resume")
    berth("wait", "--all", code=1)
    assert berth.states() == ["held", "done", "done", "done", "cancelled", "done"]
    berth("retry", f"{batch}.5")
    berth("release", batch)
    berth("wait", batch)
    assert [job["attempts"] for job in berth.jobs()] == [1] * 6


def test_pause_lets_jobs_finish_and_lasts_across_a_restart(berth):
    running = berth.submit("--", *berth.gate())
    berth.reach(running, "running")
    berth("pause")
    waiting = berth.submit("--gpus", 0, "--", "true")
    berth.kill_daemon()
    berth.open()
    berth("wait", running)
    assert "paused" in berth.why(waiting)
    berth("resume")
    berth("wait", waiting)


def test_a_paused_gpu_is_passed_over(berth):
    berth("pause", 0, 1, 3)
    berth("daemon", "stop")
    berth("sweep", "n=1,2,3", "--", "true")
    assert {job["gpus"][0] for job in berth.jobs()} == {2}
    job = berth.submit("--devices", 0, "--", "true")
    assert "GPU 0 is paused" in berth.why(job)
    berth("resume", 0)
    berth("wait", job)


def test_rm_forgets_a_job_but_keeps_its_folder_unless_asked(berth):
    jobs = [berth.finish(berth.submit("--", "echo", "hello")) for _ in range(2)]
    running = berth.reach(berth.submit("--", *berth.gate()), "running")["id"]
    assert "berth cancel" in berth("rm", 1, running, code=2).stderr
    assert len(berth.jobs()) == 3
    berth("rm", 1)
    berth("rm", "--folders", 2)
    assert [job["id"] for job in berth.jobs()] == [running]
    assert [(berth.cwd / job["log"]).exists() for job in jobs] == [False, False]
    assert [(berth.cwd / job["folder"]).exists() for job in jobs] == [True, False]
    assert berth.submit("--", "true") == "4"


def test_following_a_log_goes_on_through_a_retry(berth):
    script = "puppet say=before await=gate say=after; test $BERTH_ATTEMPT = 2"
    job = berth.submit("--hold", "--retries", 1, "--", "sh", "-c", script)
    follower = berth.start(BERTH, "logs", "-f", job)
    berth("release", job)
    assert follower.stdout.readline() == "before\n"
    berth.open()
    assert follower.stdout.read() == "after\nbefore\nafter\n"
    assert follower.wait() == 0


def test_waiting_jobs_hold_no_process_or_descriptor(berth):
    berth("pause")
    berth.sweep("n=range:1:100000", "--", "true")
    for _ in range(50):
        berth.submit("--", "true")
    assert berth.show("1")["counts"]["queued"] == 100000
    assert berth.show("1.99999")["command"] == ["true", "--n=99999"]
    assert len(list((berth.cwd / f"/proc/{berth.daemon_pid()}/fd").iterdir())) < 25
    assert len(berth.processes()) <= 2
    berth("cancel", "--all")
    assert berth.show("1")["counts"]["cancelled"] == 100000


@pytest.mark.parametrize(
    ("options", "at_once"),
    [
        ([], "4 at once, limited by GPUs"),
        (["--gpu-mem", "10G"], "8 at once, limited by GPU memory"),
        (["--max-parallel", 3], "3 at once, limited by --max-parallel"),
    ],
)
def test_a_dry_run_queues_nothing(berth, options, at_once):
    done = berth("sweep", "--dry-run", *options, "n=range:1:9", "--", "echo", "a b")
    assert done.stdout.splitlines()[8] == "echo 'a b' --n=9"
    assert at_once in done.stderr
    assert berth("run", "--dry-run", "--", "touch", "x").stdout == "touch x\n"
    assert berth.jobs() == []


def test_a_dependency_once_met_stays_met_across_a_restart(berth):
    first = berth.submit("--wait", "--", "true")
    second = berth.submit("--hold", "--after", first, "--", "true")
    berth("pause")
    berth("retry", first)
    berth("cancel", first)
    berth("daemon", "stop")
    berth("resume")
    berth("release", second)
    berth("wait", second)
