"""A sweep as it runs: skipping, retrying, holding, pruning and being left alone."""

import os
import signal

from rig import BERTH, PATIENCE, until

# Prints three losses, which is the first rung, and then waits for the gate.
LEARNER = "for i in 1 2 3; do echo loss: {w}; done; exec puppet await=gate"


def test_a_grown_grid_runs_only_its_new_trials(berth):
    command = ["--", "sh", "-c", "echo {a}{b} >> ran"]
    berth("sweep", "a=1,2", "b=x,y,z", *command)
    (berth.cwd / "ran").unlink()
    berth("daemon", "stop")
    grown = ["sweep", "--skip-done", "a=1,2,3", "b=x,y,z", *command]
    assert "leaving out 6 trials" in berth(*grown).stderr
    assert sorted((berth.cwd / "ran").read_text().split()) == ["3x", "3y", "3z"]
    assert "nothing left to run" in berth(*grown).stderr
    assert len(berth.jobs()) == 9


def test_failures_are_not_skipped_and_can_be_retried_alone(berth):
    sweep = ["w=1,2,3", "--", "sh", "-c", "test {w} != 2 || test -e mended"]
    berth("sweep", *sweep, code=1)
    left = berth.json("sweep", "--dry-run", "--skip-done", *sweep)
    assert [trial["params"] for trial in left] == [{"w": "2"}]
    berth.open("mended")
    berth("retry", 1, "--failed")
    berth("wait", 1)
    assert [job["attempts"] for job in berth.jobs(1)] == [1, 2, 1]


def test_the_rest_are_held_when_the_first_trials_all_fail(berth):
    script = "test -e mended || { echo No module named torhc; exit 3; }"
    sweep = berth("sweep", "--max-parallel", 1, "w=range:9", "--", "sh", "-c", script, code=1)
    assert "No module named torhc" in sweep.stderr
    assert "berth release 1" in sweep.stderr
    assert berth.states(1) == ["failed"] * 4 + ["held"] * 5
    berth.open("mended")
    berth("release", 1)
    berth("retry", 1, "--failed")
    berth("wait", 1)


def test_first_trials_that_fail_together_halt_the_sweep_once(berth):
    script = "echo >began-{w}; puppet await=gate; exit 1"
    sweep = berth.start(BERTH, "sweep", "w=range:1:6", "--", "sh", "-c", script)
    for trial in range(1, 5):
        berth.read(f"began-{trial}")
    daemon = berth.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    berth.open()
    journals = list(berth.store.glob("journals/*"))
    until(lambda: sum('"ended"' in journal.read_text() for journal in journals) == 4)
    os.kill(daemon, signal.SIGCONT)
    berth.reach("1.6", "held")
    assert "the first trials all failed" in berth.why("1.6")
    assert "berth release 1" in sweep.communicate(timeout=PATIENCE)[1]


def test_the_first_failures_count_across_a_daemon_kill(berth):
    command = ["sh", "-c", "test {w} = 3 && puppet await=gate; exit 1"]
    berth.sweep("--max-parallel", 1, "w=range:1:6", "--", *command)
    berth.reach("1.3", "running")
    berth.kill_daemon()
    berth.open()
    berth.reach("1.6", "held")
    assert berth.states(1) == ["failed"] * 4 + ["held"] * 2


def test_one_early_success_holds_nothing(berth):
    berth("sweep", "--max-parallel", 1, "w=range:1:7", "--", "test", "{w}", "=", 2, code=1)
    assert berth.states(1) == ["failed", "done"] + ["failed"] * 5


def start_learners(berth):
    """Trial 1 is the best, and reports before the others start."""
    script = "test {w} = 1 || puppet await=others; " + LEARNER
    berth.sweep("--stop-early", "loss:min", "w=1,5,9", "--", "sh", "-c", script)
    until(lambda: berth.show("1.1")["metric_stats"].get("loss", {}).get("count") == 3, "a rung")


def test_trials_that_fall_behind_are_pruned_not_failed(berth):
    start_learners(berth)
    berth.open("others")
    assert berth.reach("1.3", "pruned")["reason"] is None
    berth.open()
    berth("wait", 1)
    assert berth.show("1.1")["state"] == "done"


def test_a_finished_trial_sets_the_bar_after_a_daemon_kill(berth):
    script = "test {w} = 1 || puppet await=others; for i in 1 2 3; do echo loss: {w}; done; "
    script += "test {w} = 1 || exec puppet await=never"
    berth.sweep("--stop-early", "loss:min", "w=1,9", "--", "sh", "-c", script)
    berth.reach("1.1", "done")
    berth.kill_daemon()
    berth.open("others")
    berth("wait", 1)
    assert berth.states(1) == ["done", "pruned"]


def test_a_running_trial_sets_the_bar_after_a_daemon_kill(berth):
    start_learners(berth)
    berth.kill_daemon()
    berth.why("1.1")
    berth.open("others")
    berth.reach("1.3", "pruned")
    assert berth.show("1.1")["state"] == "running"


def test_ctrl_c_leaves_a_followed_sweep_running(berth):
    follower = berth.start(BERTH, "sweep", "w=1,2", "--", "sh", "-c", LEARNER)
    assert "has 2 trials" in follower.stderr.readline()
    follower.send_signal(signal.SIGINT)
    farewell = follower.stderr.read()
    assert follower.wait() == -signal.SIGINT
    assert "berth wait 1" in farewell
    assert "berth cancel 1" in farewell
    berth.open()
    berth("wait", 1)
    assert berth.states(1) == ["done", "done"]
