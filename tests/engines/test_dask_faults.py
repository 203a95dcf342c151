"""Sweeps with --dask lose no result and repeat no trial when a process dies or a link is cut."""

import random
import signal

from dask_rig import MARKS
from lab import kill
from rig import PATIENCE, alive, outcomes, until

pytestmark = MARKS

# Each trial notes its start, and reports once before its gate and once after.
TRIAL = "echo {n} >> ran; echo loss: 9; puppet await=gate-{n}; echo loss: {n}"
IMPATIENT = {"BERTH_MACHINE_TIMEOUT": "3s"}


def started(lab):
    path = lab.head.cwd / "ran"
    return sorted(map(int, path.read_text().split())) if path.exists() else []


def assert_each_ran_once(lab, count):
    lab.head("wait", 1)
    assert started(lab) == list(range(1, count + 1))
    for n, job in enumerate(lab.head.jobs(1), 1):
        assert (outcomes(job), job["metrics"]) == (["done"], {"loss": n})
        assert lab.head.log(job["id"]) == f"loss: 9\nloss: {n}\n"


def running_on(lab, host):
    def find():
        jobs = lab.head.jobs(1)
        return [job for job in jobs if job["state"] == "running" and job["host"] == host.name]

    return until(find, f"a trial on {host.name}")[0]


def finish_on_machine(lab, host, job):
    """Let a trial end, and wait for that without asking the head."""
    lab.head.open(f"gate-{job['params']['n']}")
    name = f"head:{job['id']}"
    until(lambda: [name, "done"] in ([it["name"], it["state"]] for it in host.jobs()), name)


def test_a_trial_that_ends_while_any_one_process_or_link_is_down_is_kept(lab):
    head, (gpu1, _) = lab.head, lab.add("gpu1", "gpu2")
    words = "sweep", "--dask", lab.address, "n=range:1:12", "--", "sh", "-c", TRIAL
    client = head.start("berth", *words)
    until(head.jobs, "the sweep")

    def kill_relay_and_daemon():
        (relay,) = head.relays()
        for pid in (relay, daemon := head.daemon_pid()):
            head.run("kill", "-STOP", pid)
        kill(relay)
        kill(daemon)

    def nothing():
        pass

    for down, up in [
        (client.kill, nothing),
        (head.kill_daemon, nothing),
        (lambda: kill(*head.relays()), nothing),
        (kill_relay_and_daemon, nothing),
        (lab.stop_scheduler, lab.start_scheduler),
        (lambda: kill(gpu1.worker.pid), lambda: lab.offer(gpu1)),
        (gpu1.kill_daemon, nothing),
        (gpu1.cut_off, gpu1.reconnect),
        (head.cut_off, head.reconnect),
    ]:
        job = running_on(lab, gpu1)
        down()
        finish_on_machine(lab, gpu1, job)
        up()
        head.reach(job["id"], "done")
    for n in range(1, 13):
        head.open(f"gate-{n}")
    assert_each_ran_once(lab, 12)


def test_a_sweep_goes_on_after_a_crash_with_no_command_but_not_after_a_stop(lab):
    head, _ = lab.head, lab.add("gpu1")
    lab.sweep("n=range:1:4", "--", "sh", "-c", TRIAL)
    head.reach("1.1", "running")
    (relay,) = head.relays()
    head("daemon", "stop")
    until(lambda: not alive(relay), "the relay to end")
    assert head("daemon", "status", code=None).returncode != 0

    head.daemon_pid()
    until(head.relays, "a new relay")
    head.kill_daemon()
    for n in range(1, 5):
        head.open(f"gate-{n}")
    until(lambda: len(started(lab)) == 4, "every trial to start")
    assert_each_ran_once(lab, 4)


def test_random_kills_repeat_no_trial(lab):
    head, machines = lab.head, lab.add("gpu1", "gpu2", simulate="2x24G")
    lab.sweep("n=range:1:60", "--", "sh", "-c", TRIAL)
    draw = random.Random(1)

    def restart_worker(host):
        kill(host.worker.pid)
        host.offer("--sweeps", lab.address)

    faults = [
        head.kill_daemon,
        lambda: [kill(relay) for relay in head.relays()],
        lambda: (lab.stop_scheduler(), lab.start_scheduler()),
        lambda: restart_worker(draw.choice(machines)),
        lambda: draw.choice(machines).kill_daemon(),
        lambda: (head("hold", 1, code=None), head("release", 1)),
    ]
    for opened in range(0, 60, 5):
        for n in range(opened + 1, opened + 6):
            head.open(f"gate-{n}")
        # The fault comes while trials start and end, and so while calls are under way.
        wanted = opened + draw.randint(1, 5)
        until(lambda wanted=wanted: len(started(lab)) >= wanted, "more trials")
        faults[opened // 5 % len(faults)]()
    assert_each_ran_once(lab, 60)


def test_a_silent_machine_loses_its_trials_and_cancels_them_when_it_returns(lab):
    head, (gpu1, gpu2) = lab.head, lab.add("gpu1", "gpu2")
    script = "echo on $HOST; exec puppet await=gate-$HOST"
    lab.sweep("n=1,2,3,4", "--", "sh", "-c", script, env=IMPATIENT)
    stranded = running_on(lab, gpu2)["id"]
    until(lambda: gpu2.states() == ["running", "queued"] and head.log(stranded), "gpu2's trials")
    gpu2.cut_off()
    head.open("gate-gpu1")
    head("wait", 1)
    assert [job["host"] for job in head.jobs(1)] == ["gpu1"] * 4
    job = head.show(stranded)
    assert outcomes(job) == ["lost", "done"]
    assert "its machine, gpu2, was silent for 3s" in job["history"][0]["message"]
    assert [head.log(stranded, "--attempt", n) for n in (1, 2)] == ["on gpu2\n", "on gpu1\n"]

    # The head remembers what it has to cancel, although the sweep is over and has been removed.
    head("rm", 1)
    head.kill_daemon()
    assert gpu2.states() == ["running", "queued"]
    gpu2.reconnect()
    until(lambda: gpu2.states() == ["cancelled"] * 2, "the stale trials to be cancelled")
    assert gpu1.states().count("done") == 4


def test_a_trial_that_finished_on_a_silent_machine_counts_unless_it_has_started_again(lab):
    head, (gpu1, gpu2) = lab.head, lab.add("gpu1", "gpu2")
    gpu2.start_job()
    lab.sweep("--max-parallel", 1, "n=1", "--", "sh", "-c", TRIAL, env=IMPATIENT)
    job = running_on(lab, gpu1)
    kill(gpu1.worker.pid)
    finish_on_machine(lab, gpu1, job)
    until(lambda: gpu2.states()[-1] == "queued" and head.show("1.1")["attempts"], "a second try")
    assert outcomes(head.show("1.1")) == ["lost"]
    lab.offer(gpu1)
    assert_each_ran_once(lab, 1)
    until(lambda: gpu2.states()[-1] == "cancelled", "the second try to be taken back")


def test_a_job_whose_id_a_power_cut_gave_to_another_is_not_taken_for_it(lab):
    head, (gpu1,), other = lab.head, lab.add("gpu1"), lab.add_host("other", None)
    store = gpu1.store
    gpu1("daemon", "stop")
    gpu1.run("cp", "-a", store, "before")
    lab.sweep("n=1", "--", "sh", "-c", TRIAL)
    running_on(lab, gpu1)
    head("daemon", "stop")
    gpu1("cancel", 1)
    gpu1.finish(1)
    gpu1("daemon", "stop")
    gpu1.run("sh", "-c", f"rm -r {store}; cp -a before {store}")
    other("submit", "--wait", "--dask", lab.address, "--", "echo", "loss: 77")
    assert gpu1.show(1)["metrics"] == {"loss": 77}
    head.open("gate-1")
    job = head.finish("1.1")
    assert (outcomes(job), job["metrics"]) == (["lost", "done"], {"loss": 1})


def test_output_that_a_full_disk_refuses_comes_later_or_is_said_to_be_missing(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    head.daemon_pid()
    logs = head.store / "logs"
    head.admin(f"mkdir -p {logs}; mount -t tmpfs -o size=64k none {logs}")
    head.run("sh", "-c", f"cat /dev/zero > {logs}/filler", code=1)
    script = "echo loss: 1; puppet await=gate-{n}; echo second"
    lab.sweep("--gpus", 0.5, "n=1,2", "--", "sh", "-c", script)
    until(lambda: all(job["metrics"] for job in head.jobs(1)), "both trials to report")
    head.open("gate-1")
    assert "some output is missing from the log" in head.finish("1.1")["message"]
    head.admin(f"rm {logs}/filler")
    head.open("gate-2")
    assert head.finish("1.2")["message"] is None
    assert head.log("1.2") == gpu1.log(2) == "loss: 1\nsecond\n"


def test_silence_does_not_count_while_the_scheduler_hangs_or_there_is_no_other_machine(lab):
    head, (gpu1, gpu2) = lab.head, lab.add("gpu1", "gpu2")
    lab.sweep("n=1,2", "--", "sh", "-c", TRIAL, env=IMPATIENT)
    first, second = running_on(lab, gpu1), running_on(lab, gpu2)
    lab.scheduler.send_signal(signal.SIGSTOP)
    finish_on_machine(lab, gpu2, second)
    until(lambda: "which last answered" in head.why(first["id"]), "ten seconds of silence")
    lab.scheduler.send_signal(signal.SIGCONT)
    head.reach(second["id"], "done")

    gpu2.worker.terminate()
    gpu2.worker.wait(PATIENCE)
    gpu1.worker.send_signal(signal.SIGSTOP)
    finish_on_machine(lab, gpu1, first)
    until(lambda: "which last answered" in head.why(first["id"]), "ten seconds of silence")
    gpu1.worker.send_signal(signal.SIGCONT)
    assert_each_ran_once(lab, 2)


def test_a_trial_that_never_left_the_head_does_not_wait_for_a_dead_worker(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    lab.sweep("--max-parallel", 1, "n=1,2", "--", "sh", "-c", TRIAL)
    other = head.submit("--dask", lab.address, "--gpus", 0, "--", *head.gate())
    first = running_on(lab, gpu1)
    head("hold", 1)
    finish_on_machine(lab, gpu1, first)
    head.reach("1.1", "done")
    head.reach(other, "running")
    gpu1.worker.send_signal(signal.SIGSTOP)
    until(lambda: "which last answered" in head.why(other), "a call to hang")
    head("release", 1)
    assert "gpu1" in head.why("1.2")
    kill(gpu1.worker.pid)
    lab.add("gpu2")
    head.open("gate-2")
    assert_each_ran_once(lab, 2)


def test_a_trial_on_a_silent_machine_can_be_cancelled(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    lab.sweep("n=1", "--", *head.gate(), env=IMPATIENT)
    running_on(lab, gpu1)
    lab.stop_scheduler()
    until(lambda: "Dask scheduler at" in head.why("1.1"), "the reason to name the scheduler")
    head("cancel", 1)
    head.reach("1.1", "cancelled")
    lab.start_scheduler()
    until(lambda: gpu1.states() == ["cancelled"], "the trial to be cancelled on its machine")


def test_a_machines_fault_spends_no_retry_until_it_keeps_happening(lab):
    head, _ = lab.head, lab.add("gpu1")
    script = "test $BERTH_ATTEMPT = {n} || { kill -KILL $PPID; exec puppet await=never; }"
    head("sweep", "--dask", lab.address, "n=3,9", "--", "sh", "-c", script, code=1)
    recovers, never = head.jobs(1)
    assert outcomes(recovers) == ["lost", "lost", "done"]
    assert (outcomes(never), never["reason"]) == (["lost"] * 4, "lost")
