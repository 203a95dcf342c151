"""--gpu-mem auto learns what a command needs, and not what it takes because it is there."""

import re

import pytest
from rig import CONTEXT, GIB, RESERVE, outcomes, until

AUTO = ["--gpu-mem", "auto"]
ALONE = 24 * GIB - RESERVE - CONTEXT
SEARCH = "alloc=1G fill=80 free"


def run_script(berth, steps):
    """Every job of a test is the same command, so that each learns from those before."""
    (berth.cwd / "next").write_text(steps)
    (berth.cwd / "next").rename(berth.cwd / "steps")
    return berth.submit(*AUTO, "--", "sh", "-c", "exec puppet $(cat steps)")


def teach(berth, steps):
    job = berth.simulate("24G").finish(run_script(berth, steps))
    assert outcomes(job) == ["done"]
    return job


def reported(berth, job, *options):
    log = berth.log(job, *options)
    return [(int(free), int(total)) for free, total in re.findall(r"free=(\d+) total=(\d+)", log)]


@pytest.mark.parametrize("restart_daemon", [False, True])
def test_a_workspace_sized_by_the_free_memory_is_not_learned(berth, restart_daemon):
    assert teach(berth, SEARCH)["gpu_mem_peak"] > 18 * GIB
    if restart_daemon:
        berth("daemon", "stop")
    jobs = [run_script(berth, f"{SEARCH} say=searched await=gate") for _ in range(8)]
    until(lambda: all("searched" in berth.log(job) for job in jobs), "all eight to share the card")
    berth.open()
    for job in map(berth.finish, jobs):
        assert (outcomes(job), job["refusals"]) == (["done"], 0)
        assert job["gpu_mem_peak"] <= GIB + CONTEXT + GIB


def test_a_command_that_searches_sees_the_card_at_its_start_and_gets_what_it_asks(berth):
    teach(berth, SEARCH)
    job = berth.finish(run_script(berth, "info alloc=1G info alloc=20G"))
    first, later = reported(berth, job["id"])
    assert first == (ALONE, 24 * GIB)
    assert later[0] < GIB and later[1] == 24 * GIB
    assert outcomes(job) == ["done"]
    assert berth.reach(run_script(berth, "await=gate"), "running")["gpu_mem"] > 10 * GIB


@pytest.mark.parametrize("steps", ["alloc=1G fill=80", "alloc=1G alloc=18G free"])
def test_a_block_that_is_kept_or_not_sized_by_a_report_is_need(berth, steps):
    teach(berth, steps)
    job = run_script(berth, "await=go alloc=1G info await=gate")
    assert berth.reach(job, "running")["gpu_mem"] > 18 * GIB  # It shrinks once the use settles.
    berth.open("go")
    assert until(lambda: reported(berth, job)) == [(ALONE - GIB, 24 * GIB)]


def test_an_attempt_that_was_shown_less_and_fails_runs_again_with_the_truth(berth):
    teach(berth, SEARCH)
    jobs = [berth.finish(run_script(berth, "alloc=1G expect=20G")) for _ in range(3)]
    assert [outcomes(job) for job in jobs] == [["restarted", "done"]] * 2 + [["done"]]
    assert "had held back GPU memory" in berth.log(jobs[0]["id"], "--attempt", 1)


def test_one_job_that_needed_the_truth_changes_nothing_for_the_next(berth):
    teach(berth, SEARCH)
    assert berth.finish(run_script(berth, "alloc=1G expect=20G fill=80 free"))["restarts"] == 1
    job = berth.finish(run_script(berth, SEARCH))
    assert job["gpu_mem_peak"] <= job["gpu_mem"] + GIB < 4 * GIB


def test_a_job_that_waits_for_free_memory_is_told_the_truth(berth):
    teach(berth, SEARCH)
    assert outcomes(berth.finish(run_script(berth, "alloc=1G poll=20G"))) == ["done"]


def test_repeated_searches_do_not_raise_the_lease_step_by_step(berth):
    teach(berth, SEARCH)
    job = berth.finish(run_script(berth, "alloc=1G" + " fill=100 free" * 40))
    assert job["gpu_mem_peak"] < 2.5 * GIB


def test_a_peak_that_came_before_a_restart_of_the_daemon_is_not_taken_for_brief(berth):
    steps = ["alloc=1G", "await=peak", "alloc=14G", "free", "say=down", "await=gate"]
    job = berth.simulate("24G").submit(*AUTO, "--", "puppet", *steps)
    until(lambda: GIB < (berth.show(job)["gpu_mem"] or 0) < 2 * GIB)
    berth.open("peak")
    until(lambda: berth.log(job))
    berth.kill_daemon()
    assert "waits for 12 GiB" in berth.why(berth.submit("--gpu-mem", "12G", "--", "true"))


def test_a_failure_of_its_own_runs_again_only_once_and_only_if_it_was_shown_less(berth):
    teach(berth, SEARCH)
    assert outcomes(berth.finish(run_script(berth, "info alloc=1G exit=3"))) == ["exit"]
    job = berth.finish(run_script(berth, "alloc=1G info exit=3"))
    assert outcomes(job) == ["restarted", "exit"]
    assert reported(berth, job["id"]) == [(ALONE - GIB, 24 * GIB)]


def test_trials_that_search_after_they_were_packed_all_finish_and_pack_again(berth):
    script = "exec puppet alloc=2G await=search fill=80 free say=searched await=gate"
    berth.simulate("24G").sweep(*AUTO, "n=range:1:4", "--", "sh", "-c", script)
    until(lambda: all(job["gpu_mem_peak"] > 2 * GIB for job in berth.jobs()))
    berth.open("search")

    def has_searched(job):
        return job["state"] == "running" and "searched" in berth.log(job["id"])

    until(lambda: all(map(has_searched, berth.jobs())), "all four to share the card again")
    berth.open()
    berth("wait", 1)
    assert max(job["restarts"] for job in berth.jobs()) == 1


def test_trials_with_a_brief_early_peak_share_a_card_and_take_turns_at_it(berth):
    script = "exec puppet alloc=14G free alloc=1G say=steady await=gate"
    berth.simulate("24G").sweep(*AUTO, "n=range:1:5", "--", "sh", "-c", script)
    until(lambda: berth.states() == ["running"] * 5, "all five to share the card")
    until(lambda: all("steady" in berth.log(job["id"]) for job in berth.jobs()))
    until(lambda: all(job["gpu_mem"] < 2 * GIB for job in berth.jobs()))
    berth.open()
    berth("wait", 1)
    for job in berth.jobs():
        assert (outcomes(job), job["refusals"]) == (["done"], 0)
        assert job["gpu_mem_peak"] == 14 * GIB + CONTEXT


def test_a_job_that_waits_for_memory_can_save_when_it_is_told_to_end(berth):
    steps = ["trap", "alloc=4G", "await=more", "alloc=12G", "await=never"]
    job = berth.simulate("24G").submit(*AUTO, "--grace", "1h", "--", "puppet", *steps)
    berth.reach(berth.submit("--gpu-mem", "12G", "--", *berth.gate()), "running")
    berth.open("more")
    until(lambda: "waits there" in berth.why(job))
    berth("cancel", job)
    assert berth.finish(job)["state"] == "cancelled"
    assert berth.log(job).startswith("saved\n")


def test_managed_memory_beyond_the_card_gets_the_card_alone(berth):
    steps = ["alloc=1G", "await=more", "managed=30G", "alloc=2G", "say=has", "await=gate"]
    job = berth.simulate("24G").submit(*AUTO, "--", "puppet", *steps)
    neighbour = berth.submit("--gpu-mem", "4G", "--", *berth.gate("leave"))
    berth.reach(neighbour, "running")
    berth.open("more")
    until(lambda: "waits there" in berth.why(job))
    berth.open("leave")
    until(lambda: "has" in berth.log(job))
    assert berth.show(job)["gpu_mem"] == 24 * GIB - RESERVE
    assert "waits for 500 MiB" in berth.why(berth.submit("--gpu-mem", "500M", "--", "true"))
    berth.open()
    assert (berth.finish(job)["state"], berth.show(job)["refusals"]) == ("done", 0)
