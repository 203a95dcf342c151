"""Past a limit berth refuses at once, old work can be cleared, and old stores still open."""

import contextlib
import json
import resource
import socket
import sqlite3
from pathlib import Path

from rig import MIB, REPO, narrowed, until


def test_a_vast_grid_is_refused(berth):
    params = [f"{name}=range:1:1000" for name in "abcd"]
    assert "--max-trials" in berth("sweep", *params, "--", "true", code=2).stderr
    assert berth.jobs() == []


def test_options_are_limited_at_submission_and_after_edits(berth):
    assert "4096 bytes" in berth("submit", "--name", "n" * 4097, "--", "true", code=2).stderr
    job = berth.submit("--hold", *(f"--metrics-from=runs/{n}" for n in range(100)), "--", "true")
    assert "100 paths" in berth("edit", job, "--metrics-from=more", code=2).stderr
    assert [listed["id"] for listed in berth.jobs()] == [job]


def test_a_refusal_of_a_long_value_keeps_its_advice(berth):
    refusal = berth("submit", "--metric", "loss=" + "x" * 5000, "--", "true", code=2).stderr
    assert "has no group; put brackets" in refusal


def test_an_endless_request_is_cut_off_in_bounded_memory(berth):
    daemon = berth.daemon_pid()
    sent = 0
    with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(ConnectionError):
        client.connect(str(next(berth.runtime.glob("*/socket"))))
        while sent < 1024:
            client.sendall(b"x" * MIB)
            sent += 1
    assert sent < 140
    assert berth.daemon_pid() == daemon


def test_a_client_too_many_is_told_so(berth):
    berth("daemon", "start")
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    address = str(next(berth.runtime.glob("*/socket")))
    with contextlib.ExitStack() as stack:
        for _ in range(2000):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(address)
        assert "2000 clients" in berth("ls", code=1).stderr
    until(lambda: berth("ls", code=None).returncode == 0)


def test_old_jobs_are_cleared_and_the_store_shrinks(berth):
    def size():
        berth("daemon", "stop")
        return (berth.store / "store.db").stat().st_size

    held = berth.submit("--hold", "--", "true")
    berth("sweep", "--gpus", 0, "n=range:1:400", "--", "echo", "loss: 1")
    berth("rm", "--older-than", "30d")
    full = size()
    assert len(berth.jobs()) == 401
    berth("rm", "--older-than", "0")
    assert [job["id"] for job in berth.jobs()] == [held]
    assert size() < full / 3
    assert list(berth.store.glob("logs/*/*")) == []


def open_whole(berth, format):
    """The files are a dump of a real store, and all that `ls --all --json` said of it."""
    berth("daemon", "start")
    berth("daemon", "stop")
    store = berth.store / "store.db"
    store.unlink()
    with contextlib.closing(sqlite3.connect(store)) as db:
        db.executescript((REPO / f"tests/stores/format-{format}.sql").read_text())
    expected = json.loads((REPO / f"tests/stores/format-{format}.json").read_text())
    jobs = berth.jobs()
    assert narrowed(jobs, expected) == expected
    return jobs


def test_a_store_of_format_1_opens_whole(berth):
    jobs = open_whole(berth, 1)
    (named,) = {(job["name"], job["id"].partition(".")[0]) for job in jobs if job["name"]}
    assert berth.show(named[0])["id"] == named[1]
    assert berth.json("daemon", "status")["paused"]
    berth("resume")
    waiting = [job["id"] for job in jobs if job["state"] in ("held", "queued")]
    berth("release", *waiting)
    berth("wait", *waiting)
    assert berth.log(waiting[-1]) == f"kept {jobs[-1]['params']['lr']}\n"
    assert Path(berth.show(waiting[-1])["folder"]).is_dir()


def test_a_store_of_format_2_opens_whole(berth):
    jobs = open_whole(berth, 2)
    assert berth.show(1)["best"]["id"] == "1.1"
    berth("release", 1, 2)
    berth("wait", 1, 2)
    assert berth.show("1.4")["params"] == jobs[2]["params"] | {"seed": "2"}
    assert berth.log("2.6").startswith(berth.show("1.6")["params"]["lr"])


def test_a_store_of_format_3_opens_whole(berth):
    open_whole(berth, 3)
    berth("release", "edited")
    berth("wait", "edited")
    assert [berth.log(f"edited.{n}") for n in (2, 3)] == ["own 2\n", "all 3\n"]
    until(lambda: berth.log("edited", "--on-end") == "done\n")
