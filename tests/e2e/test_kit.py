"""The hardware kit's script and its probe of suspension. scripts/test-kit runs the archive."""

import json
import os
import shutil
import sys

import pytest
from rig import BUILD, REPO, install_copy

HARDWARE = REPO / "tests" / "hardware"
IS_ROOT = os.geteuid() == 0


@pytest.fixture(scope="module")
def suspending(tmp_path_factory):
    """A copy of berth whose simulated driver can suspend a process."""
    prefix = install_copy(tmp_path_factory.mktemp("checkpoint"))
    shutil.copytree(
        BUILD / "tests/wrappers/checkpoint", prefix / "lib/berth/sim", dirs_exist_ok=True
    )
    return prefix / "bin"


def run(berth, *words, spec="24G", **given):
    script = HARDWARE / "run_parts.py"
    return berth.run(sys.executable, script, "out", *words, "--quick", "--simulate", spec, **given)


def suspend(berth, programs, fault, *options, code=0):
    # The mark is inherited by every process of the run, whichever daemon started it.
    env = {"PATH": f"{programs}:/usr/bin:/bin", "CHECKPOINT_FAULT": fault, "MARK": str(berth.cwd)}
    run(berth, "suspend", *options, env=env, code=code)
    assert not berth.processes(f"MARK={berth.cwd}")
    rows = [] if code else (berth.cwd / "out/suspend.jsonl").read_text().splitlines()
    return [json.loads(row) for row in rows]


def test_an_ordinary_user_suspends_and_restores_a_process(berth, suspending):
    [row] = suspend(berth, suspending, "")
    assert (row["user"], row["verdict"], row["simulated"]) == ("ordinary", "works", True)
    assert row["left_card_mib"] == row["size_mib"] <= row["entered_ram_mib"] + 2
    assert "suspend (simulated) (quick): passed" in (berth.cwd / "out/summary.txt").read_text()


def test_root_is_tried_only_after_an_ordinary_user_is_refused(berth, suspending):
    verdicts = [(row["user"], row["verdict"]) for row in suspend(berth, suspending, "needs-root")]
    refused = ("ordinary", "Checkpoint gave error 800 (not permitted)")
    assert verdicts == [refused] + [("root", "works")] * IS_ROOT


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("unsupported", "Lock gave error 801"),
        ("busy", "Lock gave error 600"),
        ("hangs", "Checkpoint did not return"),
        ("ruins", "Checkpoint left the state 3"),
        ("target-dies", "Checkpoint gave error 304"),
        ("no-room", "Restore gave error 2"),
        ("corrupts", "other bytes"),
        ("keeps-memory", "stayed on the card"),
    ],
)
def test_each_way_in_which_suspension_fails_is_a_result(berth, suspending, fault, verdict):
    rows = suspend(berth, suspending, fault)
    assert len(rows) == 1 + IS_ROOT and all(verdict in row["verdict"] for row in rows)


def test_a_driver_without_the_calls_is_a_result(berth):
    assert "lacks the calls" in suspend(berth, BUILD / "bin", "")[-1]["verdict"]


def test_a_part_is_ended_at_its_limit_with_all_that_it_started(berth, suspending):
    suspend(berth, suspending, "hangs", "--limit", "3", code=1)
    assert "failed" in (summary := (berth.cwd / "out/summary.txt").read_text())
    assert "its time ran out" in summary


def test_a_run_in_which_nothing_ran_fails(berth):
    done = run(berth, "facts", "context", spec="24G,stranger=0:20G", code=1)
    assert done.stdout.count("skipped in") == done.stdout.count("no idle NVIDIA GPU") == 2
    assert "nothing could run" in done.stderr


@pytest.mark.parametrize("path", [f"{BUILD}/bin", "/nowhere"], ids=["no-gpu", "no-berth"])
def test_so_does_plain_pytest(berth, path):
    env = {"PATH": path, "BERTH_TEST_SIMULATED": "24G,stranger=0:20G"}
    words = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", HARDWARE
    assert "No test ran" in berth.run(*words, env=env, code=5).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["out", "trch"], "there is no part 'trch'"),
        (["torch"], "name a folder for the results"),
        (["out", "--limit", "600"], "--limit must be"),
        (["/proc/out"], "cannot write to /proc/out"),
    ],
)
def test_bad_input_gets_one_line(berth, words, cause):
    complaint = berth.run(sys.executable, HARDWARE / "run_parts.py", *words, code=2).stderr
    assert cause in complaint and complaint.count("\n") == 1
