"""The server behind berth view: who gets in, and what its streams say."""

import contextlib
import os
import re
import signal
import socket
from pathlib import Path

import pytest
from rig import until
from viewer import Viewer


def updates_until(events, condition):
    """Return the events up to the first that meets the condition. One comes each second."""
    seen = []
    for event in events:
        assert "error" not in event and len(seen) < 60, event
        seen.append(event)
        if condition(event):
            return seen
    raise AssertionError(f"the stream ended after {seen}")


def rows_of(updates, kind="trials"):
    """Merge updates as the page does, and return the rows in order of rank."""
    rows = {}
    for update in updates:
        if update.get("layout"):
            rows.clear()
        rows |= {row.get("id") or str(row["params"]): row for row in update[kind] or []}
    return sorted(rows.values(), key=lambda row: row["rank"])


def command_lines():
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            yield entry.read_bytes()


def test_only_a_get_with_the_token_and_a_loopback_host_gets_in(berth):
    job = berth.submit("--wait", "--", "echo", "private")
    viewer = Viewer(berth, "--no-open")
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", viewer.address)
    assert viewer.json(f"log?id={job}")["lines"] == ["private"]
    assert viewer.get("", Host="localhost:8000")[0] == 200

    wrong = viewer.token[:-1] + ("0" if viewer.token[-1] != "0" else "1")
    for root in ["/", f"/{wrong}/", f"/{viewer.token[:-1]}/", f"/{viewer.token}x/", "//"]:
        for path in ["", "live.js", "machine?window=60", f"log?id={job}"]:
            status, body = viewer.get(root + path)
            assert status == 403 and "private" not in body and viewer.token not in body
    for host in ["example.test", "localhost.example.test", "127.0.0.1:1@example.test", ""]:
        assert viewer.get("", Host=host)[0] == 403
    for method in ["POST", "PUT", "DELETE", "OPTIONS"]:
        assert viewer.get("", method)[0] == 405
    assert [viewer.get(path)[0] for path in ["report.html", "x/%2e%2e/page.css"]] == [404, 404]
    assert Viewer(berth, "--no-open").token != viewer.token


def test_it_listens_on_loopback_alone_until_ctrl_c(berth):
    viewer = Viewer(berth, "--no-open")
    sockets = {os.readlink(fd) for fd in Path(f"/proc/{viewer.process.pid}/fd").iterdir()}
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    assert [row[1] for row in rows if f"socket:[{row[9]}]" in sockets] == [
        f"0100007F:{viewer.port:04X}"
    ]
    events = viewer.events("machine?window=60")
    next(events)
    viewer.process.send_signal(signal.SIGINT)
    assert viewer.process.wait() == 0
    assert viewer.process.stdout.read() == ""


def test_the_browser_is_given_a_private_file_and_not_the_token(berth):
    opener = berth.cwd / "opener"
    opener.write_text('#!/bin/sh\necho "$@" > opened; exec puppet await=gate\n')
    opener.chmod(0o755)
    viewer = Viewer(berth, env={"BROWSER": f"no-such-browser:{opener}"})
    redirect = Path(berth.read("opened"))
    assert viewer.address in redirect.read_text()
    assert redirect.stat().st_mode & 0o077 == 0
    assert not [line for line in command_lines() if viewer.token.encode() in line]
    viewer.process.terminate()
    viewer.process.wait()
    assert not redirect.exists()


def test_without_a_browser_it_says_so_and_serves(berth):
    viewer = Viewer(berth, env={"PATH": "/nowhere"})
    assert "until Ctrl-C" in viewer.process.stderr.readline()
    assert "open the address in a browser yourself" in viewer.process.stderr.readline()
    assert viewer.get("")[0] == 200


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["7"], "there is no job 7"),
        (["--min", "loss"], "--min needs a sweep to rank"),
        (["1", "--last"], "--last needs a metric"),
        (["--port", "70000"], "--port"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_served(berth, args, message):
    berth.submit("--hold", "--", "true")
    done = berth("view", "--no-open", *args, code=2)
    assert message in done.stderr and done.stdout == ""


def test_a_port_that_is_taken_is_named(berth):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        stderr = berth("view", "--no-open", "--port", port, code=1).stderr
    assert f"127.0.0.1:{port}" in stderr and "choose another port" in stderr
    assert Viewer(berth, "--no-open", "--port", port).port == port


def test_bad_queries_get_a_reason(berth):
    berth.sweep("--hold", "n=1,2", "--", "true")
    viewer = Viewer(berth, "--no-open")
    assert viewer.get("log?id=1") == (400, "1 is a batch; choose one of its jobs")
    assert viewer.get("log?id=1.1&bytes=-1")[0] == viewer.get("origin")[0] == 400
    assert viewer.json("curves?id=9&id=%00&metric=x") == [[[]], [[]]]
    for path in ["sweep", "sweep?id=9", "sweep?id=1&id=1", "sweep?id=1&x=%1b", "machine?window=0"]:
        (event,) = viewer.events(path)
        assert event["refused"] and "\x1b" not in event["error"]


def test_an_update_has_only_the_trials_that_changed(berth):
    berth.sweep("--hold", "n=range:1:600", "--", "echo", "loss: {n}")
    berth("release", "1.7")
    berth("wait", "1.7")
    events = Viewer(berth, "--no-open").events("sweep?id=1&min=loss")
    first = next(events)
    assert len(first["trials"]) == 600 and first["layout"]["metrics"] == ["loss"]
    assert "berth release 1" in first["why"]
    berth("release", "1.3")
    later = updates_until(events, lambda update: update["counts"] == "2 done, 598 held")
    assert {trial["id"] for update in later for trial in update["trials"]} == {"1.3"}
    assert [row["id"] for row in rows_of([first, *later])[:3]] == ["1.3", "1.7", "1.1"]

    berth("cancel", 1)
    last = updates_until(events, lambda update: update["finished"])
    states = [row["state"] for row in rows_of([first, *later, *last])]
    assert states == ["done"] * 2 + ["cancelled"] * 598


def test_a_huge_sweep_is_read_only_so_far_ahead(berth):
    berth.sweep("--hold", "n=range:1:1000000", "--", "true")
    first = next(Viewer(berth, "--no-open").events("sweep?id=1"))
    assert (len(first["trials"]), first["counts"]) == (10000, "1000000 held")


SEARCH = ["--optimize", "loss:min", "--max-trials", 4, "--mean-over", "seed", "x=uniform:1:9:1"]


@pytest.mark.parametrize("how", [["x=1,2,3,4"], SEARCH], ids=["grid", "search"])
def test_settings_that_grew_live_rank_as_the_results_do(berth, how):
    script = "puppet await=gate-$((${BERTH_JOB_ID#*.} > 1)); echo loss: $((9 - {x})).{seed}"
    script += "; test {seed}{x} != 24"
    berth.sweep("--max-parallel", 1, *how, "seed=1,2,3", "--", "sh", "-c", script)
    events = Viewer(berth, "--no-open").events("sweep?id=1&min=loss&mean-over=seed")
    updates = [next(events)]
    berth.open("gate-0")
    updates += updates_until(events, lambda update: update["counts"].startswith("1 done"))
    leader = rows_of(updates, "settings")[0]
    assert (leader["ids"], leader["flaw"]) == (["1.1", "1.2", "1.3"], "unfinished")

    berth.open("gate-1")
    updates += updates_until(events, lambda update: update["finished"])
    wanted = berth.json("results", 1, "--min", "loss", "--mean-over", "seed", code=None)
    assert [(row["ids"], row["flaw"]) for row in rows_of(updates, "settings")] == [
        (row["ids"], row["flaw"]) for row in wanted
    ]


def test_a_metric_that_is_unknown_is_named_until_it_is_reported(berth):
    script = "echo a: 1; puppet await=gate; echo b: {n}"
    berth.sweep("n=2,1", "--", "sh", "-c", script)
    events = Viewer(berth, "--no-open").events("sweep?id=1&min=b")
    early = updates_until(events, lambda update: update["warnings"])
    assert "no job of 1 has printed 'b'" in early[-1]["warnings"][0]
    berth.open()
    late = updates_until(events, lambda update: update["finished"])
    assert late[-1]["warnings"] == []
    assert [row["id"] for row in rows_of(early + late)] == ["1.2", "1.1"]


def test_a_stream_outlives_the_daemon_and_ends_with_its_sweep(berth):
    berth.sweep("n=1,2", "--", "sh", "-c", "puppet await=gate; echo loss: {n}")
    events = Viewer(berth, "--no-open").events("sweep?id=1")
    updates = updates_until(events, lambda update: update["counts"] == "2 running")
    berth.kill_daemon()
    berth.open()
    updates += updates_until(events, lambda update: update["finished"])
    assert [(row["state"], row["metrics"]) for row in rows_of(updates)] == [
        ("done", [1]),
        ("done", [2]),
    ]
    berth("rm", 1)
    assert "there is no job 1" in list(events)[-1]["error"]


def test_the_machine_shows_earlier_jobs_and_why_each_submission_waits(berth):
    berth.simulate("24G")
    berth("sweep", "n=1,2", "--", "puppet", "alloc=2G", "say={n}")
    holder, _ = berth.start_job()
    waiter = berth.submit("--", "true")
    held = berth.sweep("--hold", "n=1,2", "--", "true")
    events = Viewer(berth, "--no-open").events("machine?window=600")
    first = next(events)
    assert first["whole"] and sorted(first["jobs"]) == ["1.1", "1.2", holder]
    assert [row["waits"] for _, row in sorted(first["submissions"].items())] == [0, 0, 1, 1]
    whys = until(lambda: first["whys"].update(next(events)["whys"]) or first["whys"].get(held))
    assert whys["why"] == berth.why(held).strip()
    assert f"GPU 0 runs job {holder}" in first["whys"][waiter]["why"]

    berth("rm", held)
    berth("pause")
    updates = updates_until(events, lambda update: update["notices"])
    assert {job for update in updates for job in update["jobs"]} == {holder}
    assert any(update["submissions"].get(held, "kept") is None for update in updates)


def test_a_log_is_sent_again_only_when_it_has_grown(berth):
    script = "seq 1000; test $BERTH_ATTEMPT = 2 && echo second"
    job = berth.submit("--wait", "--retries", 1, "--", "sh", "-c", script)
    viewer = Viewer(berth, "--no-open")
    tail = viewer.json(f"log?id={job}&bytes=18")
    assert (tail["lines"], tail["attempts"]) == (["999", "1000", "second"], 2)
    assert "lines" not in viewer.json(f"log?id={job}&size={tail['size']}")
    assert viewer.json(f"log?id={job}&attempt=1")["lines"][-1] == "1000"


def test_the_machine_shows_what_ran_of_a_huge_sweep_that_was_cancelled(berth):
    berth.sweep("--hold", "n=range:1:1000000", "--", "true")
    berth("release", "1.1")
    berth("wait", "1.1")
    berth("cancel", 1)
    assert list(next(Viewer(berth, "--no-open").events("machine?window=600"))["jobs"]) == ["1.1"]
