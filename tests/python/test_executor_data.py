"""What large values cost an executor: the memory that it keeps, and the data that it sends."""

import contextlib
import os
import resource
from pathlib import Path

import numpy
import pytest
import tasks
from berth import Executor, WorkerDied, _worker_handle
from rig import MIB, until

LARGE = 40 * MIB


def shared():
    """Return the bytes in this process's anonymous files."""
    total = 0
    for fd in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += fd.stat().st_size if "memfd:berth" in os.readlink(fd) else 0
    return total


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.parametrize("later", [1, MIB], ids=["small", "smaller"])
def test_large_buffers_are_reused_and_then_given_back(rig, monkeypatch, later):
    monkeypatch.setattr(_worker_handle, "_TRIM_SECONDS", 3600)
    with Executor(1) as pool:
        worker = pool.submit(lambda array: os.getpid(), numpy.ones(1)).result()
        assert pool.submit(tasks.echo, numpy.ones(LARGE, "u1")).result().all()
        assert pool.submit(tasks.echo, 1).result() and shared() >= 2 * LARGE
        before = {pid: resident(pid) for pid in (os.getpid(), worker)}
        for _ in range(10):
            assert pool.submit(tasks.echo, numpy.ones(later, "u1")).result().all()
        assert shared() < 3 * MIB
        assert all(resident(pid) < size - LARGE / 2 for pid, size in before.items())
        assert pool.submit(tasks.echo, numpy.ones(LARGE, "u1")).result().all()


def test_an_idle_worker_gives_back_what_any_large_value_took(rig, monkeypatch):
    monkeypatch.setattr(_worker_handle, "_TRIM_SECONDS", 0.01)
    array = numpy.ones(4 * MIB, "u1")
    with Executor(1, initializer=len, initargs=[array], idle_timeout=3600) as pool:
        for task in (int,), (len, array), (len, array.tobytes()), (bytes, 4 * MIB):
            pool.submit(*task).result()
            until(lambda: shared() < MIB, "the memory to be given back")
        assert type(pool.submit(lambda _: os._exit(1), array).exception()) is WorkerDied
        until(lambda: shared() < MIB, "the memory to be given back")
        assert pool.submit(tasks.echo, array).result().all()


def test_a_function_that_carries_much_data_is_reported_once(rig, script):
    command = script("""
        import berth, logging, sys
        logging.basicConfig(stream=sys.stdout, format="%(message)s")
        table, text, array = dict.fromkeys(range(100_000)), "x" * (1 << 20), bytearray(1 << 20)

        class Model:
            def __init__(self): self.weights = array
            def predict(self, n): return n

        def with_table(n): return table[n]
        def with_text(n): return text[n]
        def with_helper(n): return with_table(n)
        def with_argument(data): return len(data)

        for function, argument in [
            (with_text, 0),
            (with_helper, 0),
            (Model().predict, 0),
            (with_argument, array),
        ]:
            with berth.Executor(1) as pool:
                list(pool.map(function, [argument] * 7))
    """)
    warnings = rig.run(*command).stdout.splitlines()
    assert [line.split()[1].split(":")[1] for line in warnings] == [
        "with_text",
        "with_helper",
        "Model.predict",
    ]
    assert "1.0 MiB" in warnings[0] and "initializer" in warnings[0]


def test_a_global_that_the_initializer_has_is_not_sent_again(rig, script):
    command = script("""
        import berth

        class Table(dict):
            def __reduce__(self):
                print("pickled")
                return dict, (dict(self),)

        table = Table.fromkeys(range(100_000), 7)
        def load(): return table
        def helper(n): return table[n]
        def look_up(n): return helper(n)

        with berth.Executor(1, initializer=load) as pool:
            print(sum(pool.submit(look_up, n).result() for n in range(5)))
    """)
    result = rig.run(*command)
    assert (result.stdout, result.stderr) == ("pickled\n35\n", "")
