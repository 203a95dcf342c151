"""Work that the daemon does in slices gives the same result, also when it is killed midway."""

import contextlib
import itertools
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


def finished_sweep(berth, *options):
    """Run one trial, and copy its row to the others. Trial N has the loss N."""
    sweep = berth.sweep("--hold", *options, f"a=range:{SIZE}", "--", "sh", "-c", "echo loss: 4242")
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
