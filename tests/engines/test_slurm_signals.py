"""Slurm's warnings, and the end of one step, in a real Slurm."""

import contextlib
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from rig import REPO, Process, alive, until
from slurm import AS_BY_CGROUP, Slurm

pytestmark = pytest.mark.slow

PROGRAMS = f"{sys.executable} {Path(__file__).with_name('slurm_programs.py')}"

# It runs until the gate opens, or until SIGTERM. Either way it exits 0.
WORK = """\
trap 'sleep 0.3; echo $1 >> saved; exit 0' TERM
echo $$ > running-$1
until [ -e gate ]; do sleep 0.05; done
"""
SWEEP = "berth sweep --retries 1 --max-parallel 1 n=1,2 -- sh work.sh {n}"
LIST = "berth ls --all --json > jobs"
SUBMIT_IN_GRACE = """
    until [ -e told ] && [ -e gate ]; do sleep 0.05; done
    berth submit -- touch late 2> refusal
"""

each_tracking = pytest.mark.parametrize("tracking", ["", AS_BY_CGROUP], ids=["descent", "cgroup"])


@pytest.fixture
def slurm(berth):
    berth.env["PYTHONPATH"] = f"{REPO}/python"
    (berth.cwd / "work.sh").write_text(WORK)
    cluster = Slurm(berth)
    yield cluster
    cluster.close()


def heard(berth, name):
    masked, *signals = berth.read(f"heard-{name}").splitlines()
    assert masked == "masked:"
    return sorted(signals)


def states(berth):
    return {job["id"]: job["state"] for job in json.loads(berth.read("jobs"))}


def helpers(berth):
    found = set()
    for pid in berth.processes():
        with contextlib.suppress(OSError):
            found |= {pid} if Process(pid).name in ("berthd", "berth-probe") else set()
    return found


@each_tracking
@pytest.mark.parametrize(
    ("warnings", "barrier"),
    [(["SIGUSR1"], "SIGUSR2"), (["SIGALRM", "SIGHUP", "SIGQUIT", "SIGUSR2", "SIGXCPU"], "SIGUSR1")],
    ids=["USR1", "others"],
)
def test_a_warning_reaches_each_job_once_and_kills_no_part_of_berth(
    berth, slurm, tracking, warnings, barrier
):
    job = slurm.sbatch(f"srun {tracking} {PROGRAMS} follow", "--gres=gpu:2")
    follower = int(berth.read("following"))
    before = helpers(berth)
    assert len(before) == 2
    for warning in warnings:
        slurm("scancel", f"--signal={warning}", job)
    for name in ("trial", "run", "task"):
        until(lambda name=name: set(heard(berth, name)) == set(warnings), f"the {name}'s warning")
    # The daemon passes this on no sooner than it would a second copy of a warning.
    os.kill(follower, signal.Signals[barrier])
    until(lambda: barrier in heard(berth, "trial"), "the signal that was passed on")
    assert helpers(berth) == before
    berth.open()
    codes, ends = json.loads(berth.read("followed"))
    assert set(codes.values()) == {0}, codes
    assert ends == ["done"] * 6
    assert heard(berth, "trial") == sorted([*warnings, barrier])
    assert heard(berth, "run") == heard(berth, "task") == warnings


@each_tracking
def test_a_job_that_slurm_asked_to_stop_with_sigint_is_not_done(berth, slurm, tracking):
    sweep = f"berth sweep name=trial -- {PROGRAMS} listen {{name}}"
    job = slurm.sbatch(f"srun {tracking} {sweep}; echo $? > code; {LIST}", "--gres=gpu:1")
    heard(berth, "trial")
    slurm("scancel", "--signal=INT", job)
    assert until(lambda: heard(berth, "trial")) == ["SIGINT"]
    berth.open()
    [trial] = json.loads(berth.read("jobs"))
    assert (trial["reason"], trial["exit_code"], berth.read("code")) == ("interrupted", 0, "1")


@pytest.mark.parametrize("command", ["run", "submit --wait"])
def test_a_warning_to_the_batch_script_alone_is_passed_on(berth, slurm, command):
    job = slurm.sbatch(f"exec berth {command} -- {PROGRAMS} listen job", "--gres=gpu:1")
    heard(berth, "job")
    slurm("scancel", "--batch", "--signal=USR1", job)
    assert until(lambda: heard(berth, "job")) == ["SIGUSR1"]
    berth.open()
    assert slurm.finish(job) == "COMPLETED"


@each_tracking
def test_commands_work_after_a_step_has_been_ended(berth, slurm, tracking):
    script = f"srun {tracking} {SWEEP}; echo $? > code; cp saved in-time; berth run -- true; {LIST}"
    job = slurm.sbatch(script, "--gres=gpu:1")
    berth.read("running-1")
    slurm("scancel", "--signal=TERM", f"{job}.0")
    assert states(berth) == {"1.1": "cancelled", "1.2": "cancelled", "2": "done"}
    assert berth.read("code") == "1"
    assert set(berth.read("in-time").split()) == {"1"}


def test_a_signal_to_one_step_leaves_the_work_of_others_alone(berth, slurm):
    script = f"""
        berth submit -- {PROGRAMS} listen script
        srun berth submit -- {PROGRAMS} listen step
        srun bash -c 'trap : USR1; berth submit -- {PROGRAMS} listen own; {SWEEP}'
        touch gate; berth wait --all; {LIST}
    """
    job = slurm.sbatch(script, "--gres=gpu:4")
    berth.read("running-1")
    assert [heard(berth, name) for name in ("script", "step", "own")] == [[], [], []]
    slurm("scancel", "--signal=TERM", f"{job}.1")
    assert states(berth) == {"1": "done", "2": "done"} | dict.fromkeys(
        ["3", "4.1", "4.2"], "cancelled"
    )


@pytest.mark.parametrize("command", ["run", "submit --wait"])
def test_jobs_that_exit_0_the_moment_slurm_signals_them_are_not_done(berth, slurm, command):
    # Slurm signals the keepers last, and the many children keep it busy until then.
    (berth.cwd / "brisk.sh").write_text("""
        for child in $(seq 40); do sleep 600 & done
        trap 'exit 0' TERM; echo > ready-$1; read -r _ <> fifo
    """)
    os.mkfifo(berth.cwd / "fifo")
    (berth.cwd / "step.sh").write_text(f"""
        trap : TERM
        for n in $(seq 12); do berth {command} --gpus 0 --cpus 0 -- sh brisk.sh $n & done
        until [ -e jobs ]; do sleep 0.05; done
    """)
    script = f"srun {AS_BY_CGROUP} bash step.sh & puppet await=gate"
    job = slurm.sbatch(f"{script}; berth wait --all; {LIST}")
    for n in range(1, 13):
        berth.read(f"ready-{n}")
    slurm("scancel", "--signal=TERM", f"{job}.0")
    berth.open()
    assert len(states(berth)) == 12
    assert set(states(berth).values()) <= {"failed", "cancelled"}


def start_daemon_in_a_lasting_step(berth, slurm, rest):
    """The daemon is inside step 0, which outlives SIGTERM. The script's job 2 waits for the GPU."""
    (berth.cwd / "step.sh").write_text(
        f"trap : TERM; berth daemon start --json > daemon; {SWEEP}; echo > swept\n"
        "puppet await=more; berth submit --wait -- true; puppet await=gate"
    )
    script = f"""
        trap 'touch told' TERM
        srun {AS_BY_CGROUP} bash step.sh &
        puppet await=running-1
        berth submit -- touch other > queued
        {rest}
    """
    job = slurm.sbatch(script, "--gres=gpu:1")
    berth.read("queued")
    return job


@pytest.mark.parametrize("step_is_killed", [True, False])
def test_other_work_does_not_start_inside_a_step_that_is_ending(berth, slurm, step_is_killed):
    rest = f"puppet await=swept; berth why 2 > why; puppet await=gate; berth wait 2; {LIST}"
    job = start_daemon_in_a_lasting_step(berth, slurm, rest)
    slurm("scancel", "--signal=TERM", f"{job}.0")
    assert "Slurm is ending the step that the daemon runs in" in berth.read("why")
    if step_is_killed:
        slurm("scancel", "--signal=KILL", f"{job}.0")
        until(lambda: not alive(json.loads(berth.read("daemon"))["pid"]), "the daemon's death")
    else:
        berth.open("more")
        until((berth.cwd / "other").exists)
    berth.open()
    assert states(berth).items() >= {"1.1": "cancelled", "1.2": "cancelled", "2": "done"}.items()


def test_the_end_of_the_allocation_is_noticed_from_inside_a_step(berth, slurm):
    job = start_daemon_in_a_lasting_step(berth, slurm, SUBMIT_IN_GRACE)
    slurm("scancel", job)
    until(lambda: not alive(json.loads(berth.read("daemon"))["pid"]), "the daemon's end")
    berth.open()
    berth.open("more")
    assert f"Slurm job {job} has ended" in berth.read("refusal")
    assert not any((berth.cwd / name).exists() for name in ("other", "late", "running-2"))


def test_no_daemon_starts_in_the_grace_if_the_last_was_killed_with_its_step(berth, slurm):
    job = start_daemon_in_a_lasting_step(berth, slurm, SUBMIT_IN_GRACE)
    slurm("scancel", "--signal=TERM", f"{job}.0")
    berth.read("swept")
    slurm("scancel", "--signal=KILL", f"{job}.0")
    until(lambda: not alive(json.loads(berth.read("daemon"))["pid"]), "the daemon's death")
    slurm("scancel", job)
    berth.open()
    assert f"Slurm job {job} has ended" in berth.read("refusal")
