"""--gpu-mem auto, through the real daemon and guard. The policy's own tests use a virtual clock."""

import os

import pytest
from rig import CONTEXT, GIB, outcomes, until

AUTO = ["--gpu-mem", "auto"]


def settled(berth, job, size):
    """Wait until its lease has been cut to about what it uses."""
    until(lambda: size < (berth.show(job)["gpu_mem"] or 0) < size + GIB, f"{job} to settle")
    return job


def test_it_runs_alone_until_its_use_settles_and_then_packs(berth):
    berth.simulate("24G")
    script = "puppet info await=loaded alloc=4G await=gate"
    done = berth("sweep", "--detach", *AUTO, "n=range:1:8", "--", "sh", "-c", script)
    assert "may be restarted" in done.stderr
    assert f"total={24 * GIB}" in until(lambda: berth.log("1.1"))
    assert "yet to show its size" in berth.why("1.2")
    berth.open("loaded")
    until(lambda: berth.states() == ["running"] * 5 + ["queued"] * 3)
    berth.open()
    berth("wait", 1)
    assert [outcomes(job) for job in berth.jobs()] == [["done"]] * 8


def test_sizes_are_remembered_and_preallocation_is_not_learned(berth):
    berth.simulate("24G")
    script = "test -e first || puppet await=gate; trial --greedy --mib={mib} --seconds=0.7"
    berth.open("first")
    berth("sweep", *AUTO, "mib=2000,9000", "--", "sh", "-c", script)
    assert [job["gpu_mem_peak"] >> 20 for job in berth.jobs()] == [2000, 9000]
    (berth.cwd / "first").unlink()
    berth("daemon", "stop")
    berth.sweep(*AUTO, "mib=9000,2000", "--", "sh", "-c", script)
    until(lambda: berth.states("2") == ["running"] * 2)
    assert [job["gpu_mem"] >> 20 for job in berth.jobs("2")] == [9000, 2000]


def test_a_lease_grows_on_demand_and_the_growth_survives_a_crash(berth):
    berth.simulate("24G")
    steps = ["alloc=2G", "await=more", "alloc=6G", "touch=grown", "await=most", "alloc=6G"]
    job = berth.submit(*AUTO, "--", "puppet", *steps, "touch=full", "await=gate")
    settled(berth, job, 2 * GIB)
    berth.open("more")
    until((berth.cwd / "grown").exists)
    berth.kill_daemon()
    berth.open("most")
    until((berth.cwd / "full").exists, "growth with no daemon about")
    berth.kill_daemon()
    assert "waits for 12 GiB" in berth.why(berth.submit("--gpu-mem", "12G", "--", "true"))
    berth.open()
    assert berth.finish(job)["gpu_mem_peak"] == 14 * GIB + CONTEXT


def test_an_allocation_waits_for_a_neighbour_and_nothing_more_is_admitted(berth):
    berth.simulate("24G")
    job = berth.submit(*AUTO, "--", "puppet", "alloc=4G", "await=more", "alloc=12G")
    settled(berth, job, 4 * GIB)
    fixed = berth.reach(berth.submit("--gpu-mem", "12G", "--", *berth.gate()), "running")["id"]
    berth.open("more")
    until(lambda: "waits" in berth.why(job))
    assert "waits" in berth.why(berth.submit("--gpu-mem", "1G", "--", "true"))
    berth.open()
    berth("wait", "--all")
    assert outcomes(berth.show(fixed)) == ["done"]
    assert berth.show(job)["refusals"] == 0


def test_when_both_wait_the_younger_restarts_and_spends_no_retry(berth):
    script = "trap 'echo saved; exit 0' TERM; puppet alloc=9G await=more alloc=9G & wait $!"
    berth.simulate("24G").sweep(*AUTO, "n=1,2", "--", "sh", "-c", script)
    settled(berth, "1.1", 9 * GIB)
    until(lambda: berth.show("1.2")["gpu_mem_peak"] > 9 * GIB)
    berth.open("more")
    berth("wait", 1)
    assert [outcomes(job) for job in berth.jobs()] == [["done"], ["restarted", "done"]]
    assert berth.log("1.2", "--attempt", 1).startswith("saved\nberth: ended to make room")
    assert [job["refusals"] for job in berth.jobs()] == [0, 0]


@pytest.mark.parametrize("seen_first", [True, False])
def test_a_job_that_a_stranger_starves_is_queued_again(berth, seen_first):
    berth.simulate("24G")
    steps = ["alloc=2G", "await=swell", "alloc=16G", "say=high", "await=leave"]
    stranger = berth.stranger(0, *steps)
    job = berth.submit(*AUTO, "--", "puppet", "alloc=4G", "await=more", "alloc=4G")
    settled(berth, job, 4 * GIB)
    if not seen_first:
        berth("daemon", "stop")
    berth.open("swell")
    stranger.stdout.readline()
    if seen_first:
        berth("gpus")
    berth.open("more")
    berth.reach(job, "queued")
    assert f"pid {stranger.pid}" in berth.why(job)
    berth.open("leave")
    assert outcomes(berth.finish(job)) == ["restarted", "done"]


def test_a_job_whose_card_fills_under_its_lease_waits_instead_of_failing(berth):
    berth.simulate("24G")
    job = berth.submit(*AUTO, "--", "puppet", "info", "await=more", "alloc=8G")
    until(lambda: berth.log(job))
    berth.fault("stranger=0:20G")
    berth.open("more")
    berth.reach(job, "queued")
    berth.fault("stranger=0:0")
    assert outcomes(berth.finish(job)) == ["restarted", "done"]


def test_a_job_too_large_for_its_card_moves_to_a_larger_one(berth):
    berth.simulate("1x24G,1x80G")
    blocker = berth.reach(berth.submit("--devices", 1, "--", *berth.gate()), "running")["id"]
    job = berth.submit(*AUTO, "--", "puppet", "alloc=40G")
    until(lambda: berth.show(job)["restarts"] == 1)
    assert f"GPU 0 cannot hold it; GPU 1 runs job {blocker}" in berth.why(job)
    berth.open()
    assert [attempt["gpus"] for attempt in berth.finish(job)["history"]] == [[0], [1]]
    assert berth.show(job)["state"] == "done"


@pytest.mark.parametrize(
    ("machine", "size"), [("2x24G", "30G"), ("24G,context=900M,unsupported=processes", "23400M")]
)
def test_a_job_too_large_for_any_card_fails_once(berth, machine, size):
    job = berth.simulate(machine).submit(*AUTO, "--", "puppet", f"alloc={size}")
    assert outcomes(berth.finish(job)) == ["gpu-memory"]
    assert "more than the GPU has" in berth.log(job)


def test_nothing_joins_a_gpu_that_unmeasured_work_keeps_busy(berth):
    berth.simulate("24G")
    script = "test {n} = 0 || exec puppet await=gate; puppet alloc=1G"
    berth("sweep", *AUTO, "n=0", "--", "sh", "-c", script)
    berth.submit("--gpu-mem", "2G", "--", "puppet", "busy=100", "await=gate")
    until(lambda: berth.json("gpus")[0]["utilization"] >= 85)
    berth.sweep(*AUTO, "n=1", "--", "sh", "-c", script)
    assert "busy enough" in berth.why("3.1")


@pytest.mark.slow
@pytest.mark.alone  # it needs a core that nothing else keeps busy
def test_a_host_that_was_busy_is_looked_at_again(berth):
    """The last auto job leaves the core looking busy, and no other runs to have it measured."""
    spin = "puppet alloc=1G await=never & yes >/dev/null & sleep 2"
    core = max(os.sched_getaffinity(0))
    submit = ["taskset", "-c", core, "berth", "submit", *AUTO, "--", "sh", "-c", spin]
    first = berth.simulate("24G").run(*submit).stdout.strip()
    berth.reach(berth.submit("--gpu-mem", "4G", "--", *berth.gate()), "running")
    berth("wait", first)
    berth("wait", berth.run(*submit).stdout.strip())
