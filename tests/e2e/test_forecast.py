"""Expected ends and starts appear where berth has grounds for them, and nowhere else."""

import os
import re
import sqlite3
import time

import pytest
from test_top import Screen

HOUR = 3600


def teach_hours(berth):
    """Have every run that berth remembers take an hour, so that no test depends on real time."""
    berth("daemon", "stop")
    with sqlite3.connect(next(berth.store.glob("*.db"))) as store:
        (text,) = store.execute("SELECT value FROM settings WHERE name = 'durations'").fetchone()
        text = re.sub(
            r'"run_times":.*', lambda kinds: re.sub(r",[\d.e-]+", f",{HOUR}", kinds[0]), text
        )
        store.execute("UPDATE settings SET value = ? WHERE name = 'durations'", [text])
    store.close()


def hours_until(moment):
    return None if moment is None else round((moment - time.time()) / HOUR)


def end(berth, job):
    return hours_until(berth.show(job)["expected_end"])


def start(berth, job):
    return hours_until(berth.json("why", job)["expected_start"])


@pytest.fixture
def sweep(berth):
    """On two GPUs, its first trial took an hour, two are running, and four are queued."""
    berth.simulate("2x24G")
    batch = berth.sweep("n=range:1:7", "--", "puppet", "await=gate{n}")
    berth.reach(f"{batch}.2", "running")
    assert (end(berth, batch), end(berth, f"{batch}.1"), start(berth, batch)) == (None,) * 3
    berth.open("gate1")
    berth.reach(f"{batch}.3", "running")
    teach_hours(berth)
    berth.why(batch)
    return batch


def test_a_sweep_and_what_waits_behind_it(berth, sweep):
    behind = berth.submit("--", "true")
    after = berth.submit("--gpus", "0", "--after", sweep, "--", "true")
    assert [hours_until(job["expected_end"]) for job in berth.jobs(sweep)] == [
        None,
        1,
        1,
        2,
        2,
        3,
        3,
    ]
    assert [start(berth, job) for job in (f"{sweep}.2", sweep, f"{sweep}.6")] == [None, 1, 2]
    assert (end(berth, sweep), start(berth, behind), start(berth, after)) == (3, 3, 3)
    assert end(berth, behind) is None
    assert re.search(r"; it should start in about [23]h\d\dm, at \d\d:\d\d$", berth.why(behind))
    assert re.search(r"4 queued +- +- +- +[23]h\d\dm ", berth("ls").stdout)
    assert re.search(r"^ends +in about [23]h", berth("show", sweep).stdout, re.M)


def test_nothing_is_said_of_what_is_paused_or_held(berth, sweep):
    berth("pause")
    assert (end(berth, sweep), start(berth, sweep), end(berth, f"{sweep}.2")) == (None, None, 1)
    berth("resume")
    berth("pause", "1")
    assert end(berth, sweep) == 5
    berth("resume")
    berth("hold", f"{sweep}.4")
    assert (end(berth, sweep), start(berth, f"{sweep}.4")) == (None, None)
    assert [start(berth, f"{sweep}.{n}") for n in (5, 6, 7)] == [1, 1, 2]
    berth("cancel", sweep)
    assert end(berth, sweep) is None


def test_a_single_job_goes_by_earlier_runs_of_the_same_command_that_succeeded(berth):
    berth.simulate("1x24G")
    good, bad = berth.gate("good"), ["sh", "-c", "test -e tried && exec puppet await=never; exit 1"]
    berth.open("good")
    berth("wait", berth.submit("--", *good), berth.submit("--", *bad), code=1)
    teach_hours(berth)
    (berth.cwd / "good").rename(berth.cwd / "tried")
    jobs = [berth.submit("--", *command) for command in (good, good, bad, good)]
    assert [start(berth, job) for job in jobs] == [None, 1, 2, None]
    assert [end(berth, job) for job in jobs] == [1, 2, None, None]


def test_a_deep_queue_is_not_taken_for_its_front(berth):
    berth.simulate("1x24G")
    berth.open()
    berth("wait", berth.submit("--", *berth.gate()))
    teach_hours(berth)
    (berth.cwd / "gate").unlink()
    berth.run("sh", "-c", 'for i in $(seq 110); do berth submit -- "$@"; done', "-", *berth.gate())
    last = berth.submit("--gpu-mem", "1G", "--priority", "-1", "--", "true")
    assert (start(berth, "52"), start(berth, "111"), start(berth, last)) == (50, None, None)


def test_top_and_a_followed_sweep_show_what_is_left(berth, sweep):
    screen = Screen(berth, columns=120)
    screen.expect(r"running .* (1h00m|5\dm(\d\ds)?)  n=2")
    screen.expect(r"4 jobs; about [23]h\d\dm left; the next")

    ours, terminal = os.openpty()
    berth.start("berth", "wait", sweep, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"queued" not in shown.rpartition(b"1/7")[2]:
        shown += os.read(ours, 1024)
    os.close(ours)
    assert re.search(rb"4 queued; about [23]h", shown)


def test_a_forecast_allows_for_edits_delays_and_preemption(berth, sweep):
    berth("edit", f"{sweep}.7", "--priority", 1, "--start-at", "+5h")
    assert (start(berth, f"{sweep}.7"), end(berth, f"{sweep}.6"), end(berth, sweep)) == (5, 3, 6)
    berth("edit", f"{sweep}.7", "--unset", "start-at")
    berth("edit", sweep, "--max-parallel", 1)
    assert (start(berth, f"{sweep}.7"), start(berth, f"{sweep}.4"), end(berth, sweep)) == (1, 2, 5)
    urgent = berth.submit("--gpus", 2, "--priority", 9, "--start-at", "+100m", "--", "true")
    assert berth.json("why", urgent)["expected_start"] > time.time() + 115 * 60
    berth("edit", sweep, "--preemptible")
    assert berth.json("why", urgent)["expected_start"] < time.time() + 101 * 60
