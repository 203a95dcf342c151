"""The executor as a concurrent.futures executor."""

import asyncio
import concurrent.futures as futures
import functools
import gc
import os
import signal
import sys
import threading
from pathlib import Path

import numpy
import pytest
import tasks
from berth import BrokenPool, Error, Executor, Refused, RemoteTraceback, WorkerDied
from rig import PATIENCE, until


def in_one_batch(pool, *steps):
    """Submit steps behind enough quick ones that the executor sends them in one batch."""
    held = threading.Event()
    list(pool.map(tasks.step, [int] * 2000))
    last = pool.submit(tasks.step, int)
    tester = threading.current_thread()
    last.add_done_callback(lambda _: threading.current_thread() is tester or held.wait())
    submitted = [pool.submit(tasks.step, *step) for step in steps]
    held.set()
    return submitted


def test_submit_map_and_the_standard_helpers(rig):
    offset = 10
    with Executor(2) as pool:
        assert isinstance(pool, futures.Executor)
        assert pool.submit(lambda a, *, fn: a + fn + offset, 1, fn=2).result() == 13
        assert list(pool.map(pow, range(3000), [2] * 3000)) == [n * n for n in range(3000)]
        some = [pool.submit(abs, -n) for n in range(5)]
        assert type(some[0]) is futures.Future
        assert {future.result() for future in futures.as_completed(some)} == set(range(5))

        async def main():
            return await asyncio.get_running_loop().run_in_executor(pool, divmod, 7, 2)

        assert asyncio.run(main()) == (3, 1)
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(int)


def test_many_threads_submit_at_once(rig):
    with Executor(2) as pool, futures.ThreadPoolExecutor(4) as threads:
        answers = threads.map(lambda n: pool.submit(abs, -n).result(), range(1000))
        assert list(answers) == list(range(1000))


def test_timeouts_and_cancellation(rig):
    with Executor(1) as pool:
        running, dropped = pool.submit(tasks.block, "pid"), pool.submit(Path("ran").touch)
        rig.read("pid")
        with pytest.raises(futures.TimeoutError):
            running.result(timeout=0.01)
        with pytest.raises(futures.TimeoutError):
            next(pool.map(abs, [1], timeout=0.01))
        assert running.running() and not running.cancel()
        assert dropped.cancel()
        assert futures.wait([dropped], PATIENCE).done == {dropped}
        rig.open()
    assert running.result() and not Path("ran").exists()


def test_shutdown_without_waiting_cancels_only_what_waits(rig):
    pool = Executor(1)
    running, waiting = pool.submit(tasks.block, "pid"), pool.submit(int)
    rig.read("pid")
    pool.shutdown(wait=False, cancel_futures=True)
    assert waiting.cancelled() and not running.done()
    rig.open()
    pool.shutdown()
    assert running.result() and rig.states() == ["done"]


def test_an_exception_brings_its_traceback(rig):
    def divide():
        return 1 / 0

    with Executor(1) as pool:
        error = pool.submit(divide).exception()
        assert type(error) is ZeroDivisionError and type(error.__cause__) is RemoteTraceback
        assert "in divide" in str(error.__cause__)
        assert pool.submit(sys.exit, 3).exception().code == 3


def test_what_cannot_be_pickled_fails_its_own_task(rig):
    class Picky(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def complain():
        raise Picky(1, 2)

    with Executor(1) as pool:
        assert "pickle" in str(pool.submit(id, threading.Lock()).exception())
        assert "pickle" in str(pool.submit(lambda: threading.Lock()).exception())
        with pytest.raises(Error, match="Picky: 1 and 2"):
            pool.submit(complain).result()
        assert pool.submit(abs, -1).result() == 1


def test_each_task_has_its_own_copy_of_its_arguments(rig):
    def grow(items):
        items.append(0)
        return len(items)

    shared = []
    with Executor(1) as pool:
        assert set(pool.map(grow, [shared] * 500)) == {1}
        bound = functools.partial(grow, shared)
        assert {future.result() for future in [pool.submit(bound) for _ in range(500)]} == {1}


def test_large_arrays_keep_their_contents_while_they_are_held(rig):
    arrays = [numpy.full((300, 1000 + n), n, order="CF"[n % 2]) for n in range(4)]
    with Executor(1) as pool:
        returned = [pool.submit(tasks.echo, array).result() for array in arrays]
        for array in arrays:
            pool.submit(lambda value: tasks.kept.append(value), array)
        kept = pool.submit(lambda: tasks.kept).result()
    for copies in returned, kept:
        assert all(map(numpy.array_equal, copies, arrays)) and copies[0].flags.writeable


@pytest.mark.parametrize(
    ("crash", "told"),
    [((os._exit, 7), "exited with code 7"), ((signal.raise_signal, signal.SIGKILL), "signal 9")],
)
def test_a_crash_fails_one_task_and_runs_none_twice(rig, crash, told):
    def note(n):
        with open("ran", "a") as file:
            print(n, file=file)

    with Executor(1) as pool:
        submitted = in_one_batch(pool, (note, 0), (note, 1), crash, (note, 2), (note, 3))
    with pytest.raises(WorkerDied, match=told):
        submitted.pop(2).result()
    assert [future.exception() for future in submitted] == [None] * 4
    assert Path("ran").read_text().split() == ["0", "1", "2", "3"]


def test_a_long_task_holds_up_nothing_in_its_batch(rig):
    with Executor(2) as pool:
        before, long, *after = in_one_batch(pool, (int,), (tasks.block, "pid"), *[(int,)] * 20)
        assert not futures.wait([before, *after], PATIENCE).not_done
        assert not long.done()
        rig.open()


def test_tasks_behind_a_long_one_can_be_cancelled(rig):
    with Executor(1) as pool:
        _, behind = in_one_batch(pool, (tasks.block, "pid"), (Path("ran").touch,))
        rig.read("pid")
        until(behind.cancel, "the recall")
        rig.open()
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("initializer", "told"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: os._exit(4), "exited with code 4")],
)
def test_an_initializer_that_always_fails_breaks_the_pool(rig, initializer, told):
    with Executor(initializer=initializer) as pool:
        for future in [pool.submit(int) for _ in range(3)]:
            with pytest.raises(futures.BrokenExecutor, match=told):
                future.result()
        with pytest.raises(BrokenPool, match=told):
            pool.submit(int)


@pytest.mark.parametrize(
    ("failure", "told"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: signal.raise_signal(9), "signal 9")],
)
def test_the_pool_goes_on_without_a_worker_whose_initializer_failed(rig, caplog, failure, told):
    def load():
        tasks.await_file("second")
        if os.environ["BERTH_JOB_ID"] == "1":
            failure()

    with Executor(2, initializer=load) as pool:
        submitted = [pool.submit(tasks.await_file, "gate") for _ in range(5)]
        until(lambda: len(rig.jobs()) == 2, "a second request")
        rig.open("second")
        until(lambda: "goes on with the workers that it has" in caplog.text, "the warning")
        rig.open()
        assert [future.exception() for future in [*submitted, pool.submit(int)]] == [None] * 6
    assert told in caplog.text and len(rig.jobs()) == 2


@pytest.mark.parametrize(
    ("options", "kind", "told"),
    [
        ({"gpu_mem": 6}, Refused, "unit"),
        ({"gpu_mem": "100G"}, Refused, "100"),
        ({"gpus": [0, 1]}, Refused, "devices"),
        ({"gpu_memory": "6G"}, TypeError, "gpu_mem,"),
        ({"max_workers": 0}, ValueError, "max_workers"),
        ({"initializer": 3}, TypeError, "callable"),
    ],
)
def test_bad_options_are_refused_at_once(rig, options, kind, told):
    with pytest.raises(kind, match=told):
        Executor(**options)


def test_a_dropped_executor_finishes_and_leaves_nothing_open(rig):
    def descriptors():
        return len(os.listdir("/proc/self/fd"))

    gc.collect()
    before = descriptors()
    assert Executor(idle_timeout=3600).submit(abs, -1).result() == 1
    until(lambda: descriptors() == before, "the pool to close")
    assert rig.states() == ["done"]
