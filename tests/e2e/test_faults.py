"""Each fault gets a clear message, harms no other job, and loses nothing that was acknowledged."""

import contextlib
import json
import shutil
import signal
import socket
import sqlite3

import pytest
from rig import Process, alive, install_copy, outcomes, until


def connect(berth):
    berth("daemon", "start")
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(next(berth.runtime.glob("*/socket"))))
    return client


def test_after_a_reboot_old_pids_are_neither_trusted_nor_signalled(berth):
    berth.simulate("2x24G")
    (plain, _), (retried, _) = berth.start_job(), berth.start_job("--retries", 1)
    queued = berth.submit("--gpus", 2, "--", "true")
    berth("daemon", "stop")
    berth.kill_everything()

    # The keepers' pid, start time, session and token now belong to someone else.
    with contextlib.closing(sqlite3.connect(berth.store / "store.db")) as db, db:
        tag = json.loads(db.execute("SELECT value FROM settings").fetchone()[0])["tag"]
        bystander = berth.start("sleep", 999, env={"BERTH_LEASE": f"{tag}:{plain}:1"})
        birth = Process(bystander.pid).birth
        for batch, text in db.execute("SELECT batch, attempts FROM jobs").fetchall():
            attempts = json.loads(text)
            attempts[0]["live"]["keeper"] |= {"boot": "old", "pid": bystander.pid, "birth": birth}
            db.execute(
                "UPDATE jobs SET attempts = ? WHERE batch = ?", (json.dumps(attempts), batch)
            )
    for folder in berth.runtime.iterdir():
        shutil.rmtree(folder)
    berth.sim.mkdir()

    berth.open()
    assert berth.finish(plain)["reason"] == "lost"
    assert outcomes(berth.finish(retried)) == ["lost", "done"]
    berth("wait", queued)
    assert alive(bystander.pid)


def test_a_deleted_state_folder_harms_no_running_job(berth):
    berth.simulate("24G")
    _, pid = berth.start_job()
    daemon = berth.daemon_pid()
    shutil.rmtree(berth.folder / "state")
    until(lambda: not alive(daemon), "the daemon to notice")
    job = berth.submit("--", "true")
    assert "is promised to" in berth.why(job)
    assert alive(pid)
    berth.open()
    berth("wait", job)


@pytest.mark.parametrize("offset", [0, 4096 * 4])
def test_a_damaged_store_is_set_aside_never_overwritten(berth, offset):
    berth("sweep", "n=range:1:9", "--", "echo", "old")
    berth("daemon", "stop")
    store = berth.store / "store.db"
    damaged = store.read_bytes()[:offset].ljust(store.stat().st_size, b"\x5a")
    store.write_bytes(damaged)
    assert "set aside" in berth("ls", "--json", code=1).stderr
    assert [path.read_bytes() for path in berth.store.glob("*.damaged-*[0-9]")] == [damaged]
    berth("sweep", "n=1", "--", "true")
    assert berth.log("1.1") == ""
    assert len(list(berth.store.rglob("*.log"))) == 9 + 1  # and the daemon's own
    assert "damaged store" in berth("doctor").stdout


def test_a_client_that_stalls_or_sends_rubbish_harms_nobody(berth):
    daemon = berth.daemon_pid()
    rubbish = [
        b"\xff\x00{{{\n",
        b"[" * 100000 + b"\n",
        b'{"op": "submit", "protocol": 1, "trials": 7, "options": [1], "scope": []}\n',
        b'{"op": "jobs", "protocol": 1, "id": "1", "after": -9}\n',
        b'{"op": "control", "protocol": 1, "action": "rm", "ids": [null]}\n',
    ]
    with connect(berth) as silent, connect(berth) as deaf:
        silent.sendall(b'{"op": "sub')
        deaf.sendall(b'{"op": "status"}\n' * 5000)
        for message in rubbish:
            with connect(berth) as client, contextlib.suppress(ConnectionError):
                client.sendall(message)
                answer = client.recv(4096)
                assert answer == b"" or "error" in json.loads(answer)
        berth("run", "--", "true")
    assert berth.daemon_pid() == daemon


def test_another_protocol_is_told_what_to_do_and_can_stop_the_daemon(berth):
    with connect(berth) as client, client.makefile() as answers:
        client.sendall(b'{"op": "batches", "protocol": 99}\n{"op": "stop", "protocol": 99}\n')
        complaint = json.loads(answers.readline())["error"]
        assert all(part in complaint for part in ("protocol 1", "protocol 99", "daemon stop"))
        pid = json.loads(answers.readline())["pid"]
        until(lambda: not alive(pid))


def test_an_upgrade_replaces_the_daemon_and_jobs_go_on(berth):
    prefix = install_copy(berth.folder / "prefix")
    berth.simulate("24G").program = prefix / "bin" / "berth"
    job, _ = berth.start_job()
    queued = berth.submit("--", "true")
    old = berth.daemon_pid()
    for path in [*(prefix / "lib" / "berth").glob("*berth*"), berth.program]:
        shutil.copy(path, berth.folder / "new")
        (berth.folder / "new").rename(path)
    assert berth.states() == ["running", "queued"]
    assert berth.daemon_pid() != old
    berth.open()
    berth("wait", job, queued)


def test_an_idle_job_is_flagged_and_ended_only_if_asked(berth):
    options = ["--idle-timeout", "1s", "--grace", "1h"]
    stubborn = "trap 'echo >told' TERM; while :; do sleep 999 & wait; done"
    idle = berth.submit(*options, "--", "sh", "-c", stubborn)
    others = [
        berth.submit("--", *berth.gate()),
        berth.submit(*options, "--", "sh", "-c", "while ! test -e gate; do echo; sleep 0.02; done"),
        berth.submit(*options, "--", "puppet", "busy=50", "alloc=1G", "await=gate"),
    ]
    berth.read("told")
    assert berth.show(idle)["idle"] >= 1
    assert "running (idle)" in berth("ls", idle).stdout
    berth.open()
    berth("wait", *others)


def test_an_idle_timeout_is_a_timeout(berth):
    job = berth.finish(berth.submit("--idle-timeout", "200ms", "--", "sleep", 999))
    assert job["reason"] == "timeout"
    assert "--idle-timeout" in job["message"]


@pytest.mark.parametrize("stand_in", [None, "/bin/false"])
def test_a_keeper_that_cannot_start_fails_no_job(berth, stand_in):
    prefix = install_copy(berth.folder / "prefix")
    berth.program = prefix / "bin" / "berth"
    keeper = prefix / "lib/berth/berth-keeper"
    keeper.rename(berth.folder / "keeper")
    if stand_in:
        shutil.copy(stand_in, keeper)
    batch = berth.sweep("n=range:1:20", "--", "true")
    until(lambda: "berth cannot start jobs" in berth.why(batch))
    berth("run", "--priority", 1, "--", "true")
    (berth.folder / "keeper").rename(keeper)
    berth("wait", batch)
    assert {job["attempts"] for job in berth.jobs(batch)} == {1}


def test_a_stopped_run_is_given_no_gpu_until_it_continues(berth):
    berth.simulate("24G").start_job()
    runs = [berth.start("berth", "run", "--", "true") for _ in range(5)]
    until(lambda: len(berth.jobs()) == 6)
    for run in runs:
        run.send_signal(signal.SIGSTOP)
        until(lambda run=run: Process(run.pid).state == "T")
    last = berth.submit("--", "true")
    berth.open()
    berth("wait", last)
    assert berth.states()[1:6] == ["queued"] * 5
    assert "is suspended" in berth.why(2)
    for run in runs:
        run.send_signal(signal.SIGCONT)
    assert [run.wait() for run in runs] == [0] * 5
