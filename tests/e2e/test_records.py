"""A record that berth cannot read is an error that names the field. It never reads as success."""

import contextlib
import json
import os
import socket
import sqlite3

import pytest
from rig import BUILD, PATIENCE, until

EXITS_WELL = "trap 'exit 0' TERM; echo >ready; while :; do sleep 0.05; done"


@contextlib.contextmanager
def talk_to(path):
    """Connect to a keeper as a daemon would. Yield functions that send and receive a message."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(str(path))
        with connection.makefile() as lines:
            yield (
                lambda **message: connection.sendall(json.dumps(message).encode() + b"\n"),
                lambda op: next(m for m in map(json.loads, lines) if m["op"] == op),
            )


def query(berth, sql):
    with contextlib.closing(sqlite3.connect(berth.store / "store.db")) as db, db:
        return db.execute(sql).fetchall()


def test_a_keeper_obeys_and_reports_a_stop_whose_reason_it_does_not_know(berth):
    job = berth.submit("--", "sh", "-c", EXITS_WELL)
    berth.read("ready")
    berth("daemon", "stop")
    with talk_to(next(berth.runtime.glob("*/*.socket"))) as (send, receive):
        assert "any-stop-reason" in receive("hello")["features"]
        send(op="goodbye")
        send(op="stop", why="from-a-later-release")
        outcome = receive("ended")["outcome"]
    assert (outcome["exit_code"], outcome["stopped"]) == (0, "other")
    assert berth.finish(job)["reason"] == "interrupted"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stopped": "hibernate"}, "'stopped' has the unknown value 'hibernate'"),
        ({"exit_code": None}, "'exit_code' is missing"),
        ({"exit_code": "1"}, "'exit_code' is not a whole number"),
    ],
)
def test_an_outcome_that_cannot_be_read_is_lost(berth, change, cause):
    job, _ = berth.start_job()
    berth("daemon", "stop")
    berth.open()
    until(lambda: not berth.processes(), "the keeper's end")
    journal = next(berth.store.glob("journals/*"))
    journal.write_text(json.dumps(json.loads(journal.read_text().splitlines()[0]) | change) + "\n")
    view = berth.finish(job)
    assert (view["state"], view["reason"]) == ("failed", "lost")
    assert cause in view["message"]


@pytest.mark.parametrize(
    ("table", "column", "value", "cause"),
    [
        ("jobs", "state", "'paused'", "'state' has the unknown value 'paused'"),
        ("jobs", "reason", "'fire'", "'reason' has the unknown value 'fire'"),
        ("jobs", "attempts", "NULL", "'live' is missing"),
        ("jobs", "attempts", "json_remove(attempts, '$[0].live.keeper.pid')", "'pid' is missing"),
        ("jobs", "attempts", "json_set(attempts, '$[0].live.stop', 'x')", "'stop' has the unknown"),
        ("batches", "rest", "'paused'", "'rest' has the unknown value 'paused'"),
        ("batches", "spec", "json_set(spec, '$.kind', 'search')", "'kind' has the unknown value"),
        ("batches", "spec", "json_remove(spec, '$.gpus')", "'gpus' is missing"),
    ],
)
def test_a_stored_record_that_cannot_be_read_loses_nothing(berth, table, column, value, cause):
    job, _ = berth.start_job()
    berth("daemon", "stop")
    query(berth, f"CREATE TABLE kept AS SELECT {column} FROM {table}")
    query(berth, f"UPDATE {table} SET {column} = {value}")
    message = berth("ls", code=1).stderr
    assert f"in job {job}, " in message and cause in message and "upgrade berth" in message

    query(berth, f"UPDATE {table} SET {column} = (SELECT {column} FROM kept)")
    assert berth.show(job)["state"] == "running"
    berth.open()
    view = berth.finish(job)
    assert (view["state"], view["attempts"]) == ("done", 1)


def test_a_damaged_record_of_a_finished_job_can_be_removed(berth):
    job = berth.submit("--wait", "--", "true").split()[0]
    berth("daemon", "stop")
    query(berth, "UPDATE jobs SET attempts = json_remove(attempts, '$[0].cpus')")
    assert "try 'berth rm'" in berth("ls", code=1).stderr
    berth("rm", job)
    assert berth.jobs() == []


def test_a_damaged_record_of_a_job_inside_another_is_reported(berth):
    outer = berth.submit("--", "berth", "run", "--", *berth.gate())
    until(lambda: berth.states() == ["running", "running"])
    berth("daemon", "stop")
    query(berth, f"UPDATE batches SET spec = json_set(spec, '$.parent', 'gone') WHERE id > {outer}")
    damage = "state = 'queued', attempts = json_remove(attempts, '$[0].cpus')"
    query(berth, f"UPDATE jobs SET {damage} WHERE batch > {outer}")
    assert "'cpus' is missing" in berth("ls", code=1).stderr


def test_what_a_newer_release_stored_with_an_attempt_is_kept(berth):
    job, _ = berth.start_job()
    berth("daemon", "stop")
    query(berth, "UPDATE jobs SET attempts = json_set(attempts, '$[0].host', 'far')")
    berth.open()
    berth("wait", job)
    berth("daemon", "stop")
    (attempt,) = json.loads(query(berth, "SELECT attempts FROM jobs")[0][0])
    assert (attempt["host"], attempt["outcome"]) == ("far", "done")


def test_a_start_that_cannot_be_read_is_a_failure_to_launch(berth):
    path = berth.runtime / "keeper"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        keeper = berth.start(
            "bash",
            "-c",
            f"exec {BUILD}/lib/berth/berth-keeper 3<&0 4>journal <{os.devnull}",
            stdin=listener,
            env={"BERTH_HELPER_OF": str(berth.runtime)},
        )
    start = {"token": "t", "job": "1", "attempt": 1, "command": ["touch", "ran"], "folder": "."}
    with talk_to(path) as (send, receive):
        send(op="start", **start, grace=1, uuids="", own_uuids="", cpus="0", kind="slice")
        outcome = receive("ended")["outcome"]
    assert (outcome["token"], outcome["launch_error"], outcome["leaving"]) == ("t", 125, True)
    assert "'kind' has the unknown value 'slice'" in outcome["message"]
    assert keeper.wait(PATIENCE) == 0
    assert not (berth.cwd / "ran").exists()
