"""The course of each attempt's GPU memory and load, as the report draws it."""

import struct

from rig import CONTEXT, MIB, until
from test_report import data_of

POINT, MOST_POINTS = struct.Struct("IIi"), 1024


def held(gib):
    return gib * 1024 + CONTEXT // MIB


def files(berth):
    return sorted(berth.store.rglob("*.gpu?"))


def await_point(berth, condition, gpu=0):
    """Wait until the newest point, as (tenths, MiB, load), meets the condition."""

    def newest():
        data = b"".join(path.read_bytes() for path in files(berth)[gpu : gpu + 1])
        return data and condition(*POINT.unpack(data[-POINT.size :]))

    until(newest, "a point of the course")


def memory_in_report(berth, job):
    """Return, for each GPU, the amounts that the job held in turn."""
    (trial,) = data_of(berth("report", job, "-o", "-").stdout)["trials"]
    courses = [course[1::3] for course in trial["attempts"][-1]["courses"]]
    return [[mib for i, mib in enumerate(each) if [mib] != each[i - 1 : i]] for each in courses]


def test_the_report_has_the_rises_and_falls_across_daemons(berth):
    spike = ["alloc=8G", "free"]
    steps = ["alloc=2G", "busy=40", "await=a", *spike, "await=b", "free", "await=c", "alloc=12G"]
    job = berth.submit("--", "puppet", *steps)
    berth.reach(job, "running")
    await_point(berth, lambda _, mib, load: mib == held(2) and load >= 30)
    berth.open("a")
    await_point(berth, lambda _, mib, load: mib == held(10))
    await_point(berth, lambda _, mib, load: mib == held(2))
    berth.kill_daemon()
    berth.open("b")
    berth("daemon", "start")
    await_point(berth, lambda _, mib, load: mib == held(0))
    berth.open("c")
    berth("wait", job)
    (memory,) = memory_in_report(berth, job)
    assert memory[memory.index(held(2)) :] == [held(gib) for gib in (2, 10, 2, 0, 12)]
    berth("rm", job)
    assert files(berth) == []


def test_each_gpu_of_a_foreground_job_has_its_own_course(berth):
    steps = ["alloc=1G", "device=1", "alloc=3G", "await=gate"]
    run = berth.start(berth.program, "run", "--gpus", 2, "--", "puppet", *steps)
    until(berth.jobs)
    await_point(berth, lambda _, mib, load: mib == held(3), gpu=1)
    berth.open()
    assert run.wait() == 0
    assert [max(memory) for memory in memory_in_report(berth, 1)] == [held(1), held(3)]


def test_only_an_attempt_that_lasts_a_while_has_a_file(berth):
    berth("sweep", "n=range:1:20", "--", "puppet", "alloc=1G", "say={n}")
    brief = {job["id"] for job in berth.jobs(1) if job["ended"] - job["started"] < 0.8}
    assert brief and not brief & {path.name.partition("-")[0] for path in files(berth)}


def test_a_full_file_is_thinned_and_keeps_its_spikes(berth):
    job = berth.submit("--", "puppet", "alloc=1G", "await=a", "alloc=1G", "await=gate")
    berth.reach(job, "running")
    await_point(berth, lambda _, mib, load: mib == held(1))
    (path,) = files(berth)
    points = [(i, 9000 if i == 77 else i % 7, 50) for i in range(MOST_POINTS - 1)]
    path.write_bytes(b"".join(POINT.pack(*point) for point in points))
    berth.open("a")
    until(lambda: path.stat().st_size < 0.8 * MOST_POINTS * POINT.size, "the thinning")
    thinned = list(POINT.iter_unpack(path.read_bytes()))
    assert max(mib for _, mib, _ in thinned) == 9000
    assert set(points[MOST_POINTS // 2 :]) <= set(thinned)
