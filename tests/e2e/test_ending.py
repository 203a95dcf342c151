"""Ended means gone, and nothing is lost, run twice or misreported."""

import os
import signal

from rig import BERTH, alive, outcomes, until

# A leader with descendants in other sessions. One session has lost its own leader, and the last
# process also ignores SIGTERM and has no variables.
TREE = """
setsid sh -c 'sleep 999 & echo $! >beside; echo $$ >away; exec sleep 999' &
setsid sh -c 'sleep 999 & echo $! >leaderless'
(trap '' TERM; setsid env -i sh -c 'echo $$ >stubborn; exec sleep 999' &)
echo $PPID >keeper; echo $$ >leader
"""


def tree_pids(berth):
    return [
        int(berth.read(name)) for name in ("away", "beside", "leaderless", "stubborn", "leader")
    ]


def test_cancel_ends_the_whole_tree(berth):
    job = berth.submit("--grace", "200ms", "--", "sh", "-c", TREE + "sleep 999")
    pids = tree_pids(berth)
    berth("cancel", job)
    assert not any(map(alive, pids))
    assert berth.show(job)["state"] == "cancelled"


def test_the_next_job_starts_only_when_the_last_ones_processes_are_gone(berth):
    berth.simulate("24G")
    berth.submit("--grace", "300ms", "--", "sh", "-c", TREE + "puppet await=gate")
    check = " ".join(f"! test -e /proc/{pid} &&" for pid in tree_pids(berth))
    following = berth.submit("--", "sh", "-c", f"{check} true")
    berth.open()
    berth("wait", 1, following)


def test_the_next_job_starts_only_when_the_last_ones_memory_is_gone(berth):
    berth.simulate("24G,linger=0:300ms")
    berth("sweep", "n=1,2,3", "--", "sh", "-c", "puppet alloc=500M")
    berth("sweep", "n=1,2", "--", "sh", "-c", "puppet alloc=23G")
    berth("run", "--", "puppet", "alloc=500M")
    berth("run", "--", "puppet", "alloc=23G")


def test_the_leader_is_signalled_first_so_that_it_can_checkpoint(berth):
    script = """sleep 999 & trap 'kill -0 $! && echo saved; exit 0' TERM; echo >up; wait"""
    job = berth.submit("--", "sh", "-c", script)
    berth.read("up")
    berth("cancel", job)
    assert berth.log(job) == "saved\n"
    assert (berth.show(job)["state"], berth.show(job)["exit_code"]) == ("cancelled", 0)


def test_a_silent_endless_job_ends_at_its_time_limit(berth):
    batch = berth.sweep("--timeout", "100ms", "n=1,2", "--", "sh", "-c", "sleep 999")
    berth("wait", batch, code=1)
    assert [job["reason"] for job in berth.jobs(batch)] == ["timeout", "timeout"]
    assert "--timeout" in berth.log(f"{batch}.1")


def test_an_interrupted_job_is_never_done(berth):
    script = "trap 'exit 0' TERM; echo $PPID >keeper; sleep 999 & wait"
    job = berth.submit("--", "sh", "-c", script)
    os.kill(int(berth.read("keeper")), signal.SIGTERM)
    assert berth.finish(job)["reason"] == "interrupted"


def test_running_jobs_outlive_the_daemon_with_their_true_status(berth):
    script = "echo $BERTH_JOB_ID >>starts; exec puppet await=gate-{code} exit={code}"
    batch = berth.sweep("code=0,3,4,5,6", "--", "sh", "-c", script)
    until(lambda: len(berth.read("starts").split()) == 4)
    berth("daemon", "stop")
    before = len(berth.processes())
    berth.open("gate-3")
    until(lambda: len(berth.processes()) <= before - 2, "a job and its keeper to end")
    berth("daemon", "status", code=1)
    assert berth.show(f"{batch}.2")["exit_code"] == 3
    berth.kill_daemon()
    for code in (0, 4, 5, 6):
        berth.open(f"gate-{code}")
    berth("wait", batch, code=1)
    assert [job["exit_code"] for job in berth.jobs()] == [0, 3, 4, 5, 6]
    assert sorted(berth.read("starts").split()) == [f"{batch}.{n}" for n in range(1, 6)]


def test_after_a_crash_the_queue_moves_on_with_no_command(berth):
    berth.simulate("24G")
    berth.reach(berth.submit("--", *berth.gate()), "running")
    berth.submit("--", "sh", "-c", "echo >second")
    berth.kill_daemon()
    berth.open()
    berth.read("second")


def test_an_adopted_job_keeps_its_gpu_and_can_be_cancelled(berth):
    berth.simulate("24G")
    job = berth.reach(berth.submit("--", *berth.gate()), "running")["id"]
    berth.kill_daemon()
    waiting = berth.submit("--", "true")
    assert f"runs job {job}" in berth.why(waiting)
    berth("cancel", job)
    berth("wait", waiting)


def test_a_job_whose_keeper_dies_is_ended_and_only_then_lost(berth):
    script = "(trap '' TERM; env -i sh -c 'echo $$ >plain; exec sleep 999' &);" + TREE + "sleep 999"
    job = berth.submit("--grace", "200ms", "--", "sh", "-c", script)
    *away, untraceable, leader = tree_pids(berth)
    pids = [*away, leader, int(berth.read("plain"))]
    os.kill(untraceable, signal.SIGKILL)  # with no session, variable or parent, nothing leads to it
    os.kill(int(berth.read("keeper")), signal.SIGKILL)
    assert berth.finish(job)["reason"] == "lost"
    assert not any(map(alive, pids))


def test_after_everything_is_killed_no_job_is_shown_running_without_a_process(berth):
    script = "echo $$ >pid-$BERTH_JOB_ID-$BERTH_ATTEMPT; exec sleep 999"
    plain = berth.submit("--", "sh", "-c", script)
    retried = berth.submit("--retries", 1, "--", "sh", "-c", script)
    berth.read(f"pid-{plain}-1"), berth.read(f"pid-{retried}-1")
    berth.kill_everything()
    assert berth.show(plain)["reason"] == "lost"
    assert alive(int(berth.read(f"pid-{retried}-2")))
    assert outcomes(berth.show(retried)) == ["lost", None]


def test_jobs_survive_a_hang_up(berth):
    shell = berth.start(
        "sh", "-c", f"{BERTH} submit -- sh -c 'echo >up; puppet await=gate'; sleep 999"
    )
    berth.read("up")
    daemon = berth.daemon_pid()
    os.killpg(shell.pid, signal.SIGHUP)
    shell.wait()
    berth.open()
    berth("wait", 1)
    assert berth.daemon_pid() == daemon


def test_fifty_clients_at_once_start_one_daemon(berth):
    clients = [berth.start(BERTH, "submit", "--hold", "--", "true") for _ in range(50)]
    assert sorted(int(client.communicate()[0]) for client in clients) == list(range(1, 51))
    names = [(berth.cwd / f"/proc/{pid}/comm").read_text().strip() for pid in berth.processes()]
    assert names.count("berthd") == 1
