"""Work that the daemon does in slices gives the same result, also when it is killed midway."""

import contextlib
import itertools
import json
import socket
import sqlite3
from pathlib import Path

import pytest
from rig import alive, until

SIZE = 2000


@contextlib.contextmanager
def stopped_store(berth):
    pid = berth.daemon_pid()
    berth("daemon", "stop")
    until(lambda: not alive(pid), "the daemon's exit")
    with contextlib.closing(sqlite3.connect(berth.store / "store.db")) as db, db:
        yield db


def finished_sweep(berth, *options, script="echo loss: 4242"):
    """Run one trial, and copy its row to the others. Trial N has the loss N."""
    sweep = berth.sweep("--hold", *options, f"a=range:{SIZE}", "--", "sh", "-c", script)
    berth("release", f"{sweep}.1")
    berth.finish(f"{sweep}.1")
    with stopped_store(berth) as db:
        db.executemany(
            "REPLACE INTO jobs SELECT batch, ?1, state, reason, retries, restarts, floor,"
            " replace(attempts, ':4242', ':' || ?1), revision FROM jobs WHERE number = 1",
            [(number,) for number in range(SIZE, 0, -1)],
        )
    return sweep


def counts(berth, batch):
    return {state: count for state, count in berth.show(batch)["counts"].items() if count}


def test_requests_for_the_same_jobs_take_turns(berth):
    berth("pause")
    sweep = berth.sweep(f"a=range:{SIZE}", "--", "true")
    ids = [f"{sweep}.{number}" for number in range(1, SIZE + 1)]
    edits = [
        berth.start(berth.program, "edit", "--priority", priority, *order)
        for priority, order in ((1, ids), (2, ids[::-1]))
    ]
    assert [edit.wait() for edit in edits] == [0, 0]
    assert {berth.show(job)["priority"] for job in ids[:: SIZE // 4] + ids[-1:]} in ({1}, {2})


def test_a_long_retry_and_cancel_reach_every_trial_and_its_follower(berth):
    sweep = finished_sweep(berth)
    berth("pause")
    follower = berth.submit("--after-each", sweep, "--", "true")
    berth("retry", sweep, "--priority", "3")
    assert counts(berth, sweep) == {"queued": SIZE}
    assert berth.show(f"{sweep}.{SIZE}")["priority"] == 3
    assert "--after-each" in until(
        lambda: "moment" not in (why := berth.why(f"{follower}.1")) and why
    )

    cancel = berth.start(berth.program, "cancel", sweep)
    until(lambda: "cancelled" in counts(berth, sweep))
    berth.kill_daemon()
    assert cancel.wait() == 0
    assert counts(berth, sweep) == {"cancelled": SIZE}
    assert berth.finish(follower)["counts"]["failed"] == SIZE

    berth("rm", sweep, follower)

    def is_purged():
        with stopped_store(berth) as db:
            return not db.execute(
                "SELECT batch FROM jobs UNION SELECT batch FROM trial_values"
            ).fetchall()

    until(is_purged, "the rows to be deleted")


def test_a_follower_that_is_cancelled_with_its_sweep_does_not_fail(berth):
    sweep = finished_sweep(berth)
    berth("pause")
    berth("retry", sweep)
    follower = berth.submit("--after-each", sweep, "--", "true")
    berth("cancel", sweep, follower)
    assert counts(berth, follower) == {"cancelled": SIZE}


def test_a_removal_goes_on_after_the_daemon_is_killed(berth):
    berth("submit", "--wait", "--", "true")
    log = Path(berth.show("1")["log"])
    berth.submit("--hold", "--", "true")
    with stopped_store(berth) as db:
        db.execute("CREATE TEMP TABLE copy AS SELECT * FROM batches WHERE id = 2")
        db.execute("UPDATE copy SET id = NULL")
        db.executemany("INSERT INTO batches SELECT * FROM copy", [()] * (SIZE - 2))
        db.execute("UPDATE contexts SET users = users + ?", [SIZE - 2])
    removal = berth.start(berth.program, "rm", *range(1, SIZE + 1))
    until(lambda: berth("show", "1", code=None).returncode)
    berth.kill_daemon()
    assert removal.wait() == 0
    assert berth.jobs() == []
    assert not log.exists()


def test_a_new_daemon_starts_nothing_until_it_has_read_the_queue(berth):
    berth.simulate("1x24G")
    sweep = finished_sweep(berth)
    berth("pause")
    berth("retry", sweep)
    urgent = berth.submit("--priority", "1", "--", *berth.gate())
    with stopped_store(berth) as db:
        db.execute("DELETE FROM settings WHERE name = 'pause'")
    berth.reach(urgent, "running")
    assert counts(berth, sweep) == {"queued": SIZE}


def test_a_search_learns_from_a_large_sweep(berth):
    sweep = finished_sweep(berth)
    words = ["--optimize", "loss:min", "--learn-from", sweep, f"a=range:{SIZE + 1}"]
    search = berth("sweep", "--detach", *words, "--", "sh", "-c", "echo loss: 4242")
    assert f"learns from {SIZE} earlier trials" in search.stderr
    berth.finish(search.stdout.strip())
    assert [job["params"] for job in berth.jobs(search.stdout.strip())] == [{"a": str(SIZE)}]


def test_the_best_is_found_again_after_it_is_retried(berth):
    sweep = finished_sweep(berth, "--rank-by", "loss:max")
    berth("pause")
    berth("retry", f"{sweep}.1")
    berth.kill_daemon()
    until(lambda: (berth.show(sweep)["best"] or {}).get("id") == f"{sweep}.{SIZE}", "the best")


@pytest.mark.parametrize("options", [[], ["--shard", "2/3"], ["--max-trials", "40"]], ids=str)
def test_skip_done_passes_over_values_that_no_finished_trial_has(berth, options):
    berth("sweep", "--gpus", "0", "a=1,3", "b=0,2", "c=1,2", "--", "true")
    grid = ["--hold", "--sample-seed", "1"] if "--max-trials" in options else ["--hold"]
    grid += [*options, "a=range:4", "b=range:4", "c=range:4", "--", "true"]

    def settings(*words):
        return [tuple(job["params"].values()) for job in berth.jobs(berth.sweep(*words))]

    done, every = set(itertools.product("13", "02", "12")), settings(*grid)
    assert done & set(every)
    assert settings("--skip-done", *grid) == [each for each in every if each not in done]


def test_skip_done_does_not_make_each_trial_of_a_huge_grid(berth):
    berth("sweep", "a=7", "b=9", "--", "true")
    sweep = berth.sweep("--hold", "--skip-done", "a=range:10000", "b=range:10000", "--", "true")
    assert berth.show(sweep)["size"] == 10**8 - 1


def test_a_sweep_is_listed_without_reading_its_trials(berth):
    berth("sweep", "--rank-by", "loss:min", "a=1,2", "--", "sh", "-c", "echo loss: 1")
    before = berth.show("1")
    with stopped_store(berth) as db:
        db.execute("UPDATE batches SET trials = '{}'")
    assert berth.show("1") == before


def long_table(berth):
    """Submit a table that the daemon needs many slices to read. Row N has the name N."""
    rows = "".join(f'{n},"say ""{n}""",{n % 7}\n' for n in range(1, 10 * SIZE + 1))
    (berth.cwd / "table.csv").write_text(f"name,text,rest\n{rows}")
    return berth.sweep("@table.csv", "--", "echo", "{text}")


def test_a_long_table_is_read_again_by_whatever_needs_it(berth):
    berth("pause")
    sweep = long_table(berth)
    last = f"{sweep}.{10 * SIZE}"
    params = {"name": f"{10 * SIZE}", "text": f'say "{10 * SIZE}"', "rest": f"{10 * SIZE % 7}"}
    berth("cancel", sweep)
    berth("daemon", "stop")
    assert berth.show(last)["params"] == params
    berth("daemon", "stop")
    follower = berth.submit("--after-each", last, "--", "echo", "{name}")
    berth("daemon", "stop")
    berth("retry", last, follower)
    berth("resume")
    berth("wait", follower)
    assert params["text"] in berth("logs", last).stdout
    assert berth.jobs(follower)[0]["command"] == ["echo", params["name"]]


def test_no_job_overtakes_a_long_table_that_is_being_read(berth):
    berth.simulate("1x24G")
    berth("pause")
    sweep = long_table(berth)
    later = berth.submit("--", "true")
    berth("hold", sweep)
    berth("release", f"{sweep}.5")
    with stopped_store(berth) as db:
        db.execute("DELETE FROM settings WHERE name = 'pause'")
    assert berth.finish(later)["started"] >= berth.finish(f"{sweep}.5")["ended"]


def test_short_requests_wait_behind_a_long_one_from_the_same_client(berth):
    berth.daemon_pid()
    padding = {"padding": list(range(100 * SIZE))}
    requests = [{"op": "status"} | padding, {"op": "none"}, {"op": "status"} | padding]
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(next(berth.runtime.rglob("socket"))))
        client.sendall("".join(f"{json.dumps(each)}\n" for each in requests).encode())
        client.sendall(f"{json.dumps(padding)[:-1]}\n".encode())  # This gets it cut off.
        replies = [json.loads(line) for line in client.makefile()]
    assert ["error" in reply for reply in replies] == [False, True, False]


def test_a_trial_that_fails_during_a_retry_is_not_run_again_with_its_old_options(berth):
    # Trials 11 to 20 fail one after another, while the daemon works through the request.
    script = "test {a} = 0 || { puppet await=gate; sleep 0.$(({a} - 10))e-1; }; exit 1"
    sweep = finished_sweep(berth, "--gpus", "0", "--cpus", "0", script=script)
    late = [f"{sweep}.{number}" for number in range(11, 21)]
    berth("retry", *late)
    until(lambda: counts(berth, sweep).get("running") == len(late))
    berth("pause")
    berth.open()
    berth("retry", "--failed", "--priority", "3", sweep)
    until(lambda: "running" not in counts(berth, sweep))
    ends = {(job["state"], job["priority"]) for job in map(berth.show, late)}
    assert ends <= {("queued", 3), ("failed", 0)}
