"""Packing by measured speed, through the real daemon. Unit tests cover the policy itself."""

import json
import re
import sys

import pytest
from rig import GIB, outcomes, until

AUTO = ["--gpu-mem", "auto"]

# It knows nothing of the simulator's cost of sharing, and launches nothing. Once another trial has
# begun, it steps at a fifth of its speed.
RIVALS = """
import glob, os, subprocess, sys, time
holder = subprocess.Popen(["puppet", "alloc=1G", "await=never"])
open(f"began-{os.environ['BERTH_JOB_ID']}", "w").close()
for step in range(10**6):
    time.sleep(0.1 if len(glob.glob("began-*")) > 1 else 0.02)
    print(sys.argv[1].format(step=step, in_epoch=step % 20))
"""


def quick_trial(*flags):
    """An endless trial that begins its steps at once."""
    return ["sh", "-c", f"exec puppet alloc=1G {' '.join(flags)} await=gate"]


def measured_speed(berth, job):
    def figure():
        return re.search(r"sharing this GPU was (\d+\.\d) times as fast", berth.why(job))

    return float(until(figure, "a measured speed")[1])


def test_trials_that_look_idle_but_lose_are_parted_and_that_is_remembered(berth):
    berth.simulate("24G,sharing=20")
    sweep = ["n=1,2", "--", *quick_trial("busy=12")]
    berth.sweep(*AUTO, *sweep)
    until(lambda: berth.show("1.2")["restarts"] and berth.show("1.2")["state"] == "queued")
    assert "would gain nothing from another job" in berth.why("1.2")
    assert measured_speed(berth, "1.2") < 0.8
    assert "faster without it: sharing this GPU was 0." in berth.log("1.2")
    berth.kill_daemon()
    assert measured_speed(berth, "1.2") < 0.8

    berth("cancel", 1)
    berth("wait", 1, code=None)
    berth("daemon", "stop")
    berth.sweep(*AUTO, *sweep)
    assert measured_speed(berth, "2.2") < 0.8
    assert berth.show("2.2")["attempts"] == 0


def test_trials_that_look_busy_but_gain_share_and_the_sweep_says_so(berth):
    berth.simulate("24G,sharing=0.5")
    berth.sweep(*AUTO, "n=1,2", "--", *quick_trial("busy=100"))
    assert measured_speed(berth, "1.1") > 1.3
    assert "as measured" not in berth("results", 1).stderr
    berth.open()
    berth("wait", 1)
    attempts = [job["history"][0] for job in berth.jobs()]
    for each in attempts:
        assert each["gpu_seconds"] < each["seconds_alone"] <= each["ended"] - each["started"] + 1
    gain = sum(a["seconds_alone"] for a in attempts) / sum(a["gpu_seconds"] for a in attempts)
    assert f"sharing GPUs was {gain:.2f} times as fast" in berth("results", 1).stderr


def test_a_sweep_that_shares_nothing_says_so(berth):
    done = berth("sweep", *AUTO, "n=1,2", "--", "sh", "-c", "puppet alloc=1G")
    assert "did not share a GPU" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("line", ["step: {step}", "step={in_epoch} loss=1", "loss: 0.5"])
def test_speed_is_read_from_what_a_trial_prints(berth, line):
    (berth.cwd / "rivals.py").write_text(RIVALS)
    (berth.cwd / "line").write_text(line)
    command = ["sh", "-c", f'exec {sys.executable} rivals.py "$(cat line)"']
    berth.simulate("24G").sweep(*AUTO, "n=1,2", "--", *command)
    until(lambda: berth.show("1.2")["restarts"], "the second trial to be taken off")
    assert measured_speed(berth, "1.2") < 0.8


def test_a_job_that_has_only_allocated_has_an_unknown_load(berth):
    """The job is slow to start, so berth is patient with it for longer than this test takes."""
    script = "sleep 2; puppet alloc=1G await=gate"
    berth.simulate("24G").sweep(*AUTO, "n=range:8", "--", "sh", "-c", script)
    until(lambda: "yet to show its speed" in berth.why("1.2"))
    assert berth.states().count("running") == 1


@pytest.mark.parametrize("crash", [False, True])
def test_a_trial_that_runs_out_of_time_on_a_shared_gpu_runs_again_alone(berth, crash):
    """It ends at once in any attempt but its first. The fixed share starts when it has settled."""
    script = "test $BERTH_ATTEMPT != 1 || exec puppet alloc=1G await=never"
    job = berth.simulate("24G").submit(*AUTO, "--timeout", "4s", "--", "sh", "-c", script)
    berth.reach(berth.submit("--gpu-mem", "4G", "--", *berth.gate()), "running")
    berth.why(job)
    if crash:
        berth.kill_daemon()
    until(lambda: berth.show(job)["restarts"])
    assert "waits for a free GPU" in berth.why(job)
    assert "run alone, with no retry spent" in berth.log(job)
    berth.open()
    assert outcomes(berth.finish(job)) == ["restarted", "done"]


def test_a_job_that_runs_out_of_time_alone_fails(berth):
    job = berth.submit(*AUTO, "--timeout", "0.5s", "--", "puppet", "alloc=1G", "await=never")
    assert outcomes(berth.finish(job)) == ["timeout"]


@pytest.mark.parametrize("share", [["--gpu-mem", "2G"], ["--gpus", "0.25"]])
def test_fixed_shares_are_spread_over_the_gpus(berth, share):
    berth.sweep(*share, "n=range:11", "--", "sh", "-c", "puppet await=gate")
    until(lambda: berth.states() == ["running"] * 11)
    gpus = [job["gpus"][0] for job in berth.jobs()]
    assert sorted(map(gpus.count, range(4))) == [2, 3, 3, 3]


def test_a_job_waits_for_a_gpu_that_is_freeing_memory_rather_than_share(berth):
    berth.simulate("2x24G,linger=0:2s,linger=1:2s")
    script = "puppet alloc=1G await=gate-{n}"
    berth.sweep("--gpu-mem", "4G", "--max-parallel", 2, "n=1,2,3,4", "--", "sh", "-c", script)
    until(lambda: all(job["gpu_mem_peak"] > GIB for job in berth.jobs()[:2]))
    berth.open("gate-1")
    assert berth.reach("1.3", "running")["gpus"] == berth.show("1.1")["gpus"]


def test_a_line_at_the_end_is_no_measure_of_speed(berth):
    script = "puppet alloc=1G await=gate; echo loss: 1"
    berth.simulate("24G").sweep(*AUTO, "n=1,2,3", "--", "sh", "-c", script)
    until(lambda: berth.states() == ["running"] * 3)
    berth.open()
    berth("wait", 1)
    assert berth.show("1.3")["history"][0]["seconds_alone"] is None
    assert "could not be measured" in berth("results", 1).stderr


def spoil(path, how):
    kept = json.loads(path.read_text())
    damage = {"empty": "", "torn": path.read_text()[:40], "list": "[1]"}
    path.write_text(damage.get(how, json.dumps(kept | {"since": kept["since"] - 31 * 86400})))


@pytest.mark.parametrize("how", ["empty", "torn", "list", "old"])
def test_speeds_that_are_damaged_or_old_are_learned_again(berth, how):
    berth.simulate("24G,sharing=20")
    for sweep in (1, 2):
        berth.sweep(*AUTO, "n=1,2", "--", *quick_trial("busy=12"))
        until(lambda sweep=sweep: berth.show(f"{sweep}.2")["restarts"], "sharing to be tried")
        berth("cancel", sweep)
        berth("wait", sweep, code=None)
        berth("daemon", "stop")
        spoil(*berth.folder.rglob("speeds/*.json"), how)
