"""What needs days to pass, or the date to jump. Only the daemon's clock is moved."""

import os
import signal
import time
from pathlib import Path

import pytest
from rig import BUILD, alive, outcomes, until


def start_daemon(berth, steady_too):
    """Return the function that sets the daemon's clock, to an offset such as "+2d"."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    if not library or "sanitize" in BUILD.name:
        pytest.skip("it needs libfaketime, and a build that lets that be loaded first")

    def set_clock(offset):
        (berth.folder / "next").write_text(offset + "\n")
        (berth.folder / "next").rename(berth.folder / "offset")

    set_clock("+0")
    (berth.folder / "state").mkdir(exist_ok=True)
    env = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(berth.folder / "offset"),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "0" if steady_too else "1",
        "LD_LIBRARY_PATH": f"{BUILD}/lib/berth/sim",
    }
    berth.run(BUILD / "lib/berth/berthd", "--revive", env=env, stdout=None, stderr=None)
    until(lambda: berth("daemon", "status", code=None).returncode == 0)
    return set_clock


def test_a_date_that_jumps_ends_no_job_and_stalls_none(berth):
    set_clock = start_daemon(berth, steady_too=False)
    job, pid = berth.start_job("--timeout", "1h")
    set_clock("+400d")
    ahead = berth.finish(berth.submit("--", "true"))
    assert ahead["submitted"] > berth.show(job)["submitted"] + 399 * 86400
    set_clock("-400d")
    late = berth.finish(berth.submit("--timeout", "50ms", "--", "sleep", 999))
    assert late["reason"] == "timeout"
    assert alive(pid)
    berth.open()
    berth("wait", job)


@pytest.mark.parametrize("jump", ["-1d", "+1d"])
@pytest.mark.parametrize("ending", ["done", "lost"])
def test_a_date_that_jumps_changes_no_duration(berth, jump, ending):
    set_clock = start_daemon(berth, steady_too=False)
    before = time.monotonic()
    job, pid = berth.start_job()
    set_clock(jump)
    if ending == "lost":
        os.kill(os.getsid(pid), signal.SIGKILL)
    else:
        berth.open()
    view = berth.finish(job)
    assert outcomes(view) == [ending]
    assert 0 < view["ended"] - view["started"] < time.monotonic() - before + 0.002


@pytest.mark.parametrize(("wait", "order"), [("+0", ["long", "short"]), ("+2d", ["short", "long"])])
def test_a_job_like_one_that_took_days_lets_a_short_one_go_first(berth, wait, order):
    set_clock = start_daemon(berth.simulate("24G"), steady_too=True)
    berth("run", "--gpu-mem", "1G", "--", "true")
    berth.reach(berth.submit("--", *berth.gate()), "running")
    berth.submit("--", "sh", "-c", "echo long >>order")
    berth.why(berth.submit("--gpu-mem", "1G", "--", "sh", "-c", "echo short >>order"))
    set_clock(wait)
    berth.open()
    berth("wait", "--all")
    assert berth.read("order").split() == order


def test_a_new_daemon_knows_how_long_earlier_jobs_took(berth):
    """Without that, it would expect both kinds to take an hour, and start them in order."""
    berth.simulate("24G").run("berth", "sweep", "--gpu-mem", "1G", "n=range:9", "--", "true")
    berth("daemon", "stop")
    set_clock = start_daemon(berth, steady_too=True)
    berth.reach(berth.submit("--gpu-mem", "23G", "--", *berth.gate()), "running")
    berth.submit("--", "sh", "-c", "echo long >>order")
    berth.why(berth.submit("--gpu-mem", "1G", "--", "sh", "-c", "echo short >>order"))
    set_clock("+30m")
    berth.open()
    berth("wait", "--all")
    assert berth.read("order").split() == ["short", "long"]
