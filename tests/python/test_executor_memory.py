"""GPU memory that a task leaves behind, and workers that are new for each task."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tasks
from berth import Executor
from rig import GIB, MIB, alive

CACHING_TORCH = """
import tasks, types
cache = []
cuda = types.SimpleNamespace(is_initialized=lambda: True, empty_cache=cache.clear)
def compute(size):
    cache.append(tasks.Tensor(size))
"""


@pytest.fixture
def pool(rig):
    with Executor(1, gpu_mem="6G") as executor:
        yield executor


@pytest.fixture
def module(rig, monkeypatch):
    monkeypatch.syspath_prepend(rig.cwd)
    return lambda name, source: Path(f"{name}.py").write_text(source)


@pytest.mark.parametrize("task", [tasks.use, tasks.leave_in_cycle])
def test_a_worker_is_kept_if_its_memory_can_be_freed(pool, task):
    assert len(set(pool.map(task, [4 * GIB] * 4))) == 1


def test_a_frameworks_cache_is_emptied(pool, module):
    def compute():
        __import__("torch").compute(4 * GIB)
        return os.getpid()

    module("torch", CACHING_TORCH)
    assert len({pool.submit(compute).result() for _ in range(3)}) == 1


def test_a_worker_that_leaks_is_replaced_within_its_lease(rig, pool):
    assert len(set(pool.map(tasks.leak, [4 * GIB] * 4))) == 4
    assert len(rig.jobs()) == 1


def test_a_small_workspace_is_no_leak_but_small_leaks_add_up(pool):
    assert pool.submit(tasks.leak, 32 * MIB).result() == pool.submit(os.getpid).result()
    assert 1 < len(set(pool.map(tasks.leak, [8 * MIB] * 40))) < 10


def test_memory_in_a_tasks_child_goes_with_the_lease(pool):
    def abandon():
        child = subprocess.Popen(["puppet", "alloc=4G", "touch=holding", "await=never"])
        tasks.await_file("holding")
        return child.pid

    child = pool.submit(abandon).result()
    assert pool.submit(tasks.use, 4 * GIB).result() and not alive(child)


def test_what_the_initializer_loaded_is_kept(rig):
    with Executor(1, gpu_mem="6G", initializer=tasks.leak, initargs=[2 * GIB]) as pool:
        assert len(set(pool.map(tasks.leave_in_cycle, [3 * GIB] * 3))) == 1
        pool.submit(tasks.leak, GIB)
        assert pool.submit(lambda: len(tasks.kept)).result() == 1


def test_what_a_functions_module_loads_is_kept(rig, module, script):
    module("model", "import os, tasks\nif 'BERTH_LEDGER' in os.environ: tasks.leak(1 << 30)\n"
                    "def predict(_): return os.getpid()")  # fmt: skip
    command = script("""
        import berth, model
        print(len(set(berth.Executor(1).map(model.predict, range(3)))))
    """)
    assert rig.run(*command).stdout == "1\n"


def test_out_of_memory_names_the_share(pool):
    with pytest.raises(MemoryError, match=r"(?s)CUDA out of memory.*its 6(\.0)? ?G.* share"):
        pool.submit(tasks.use, 7 * GIB).result()
    assert "share" not in str(pool.submit(int, "x").exception())
    assert pool.submit(tasks.use, 5 * GIB).result()


def test_fresh_workers_find_their_imports_done(rig, module):
    def work():
        tasks.use(GIB)
        return os.getpid(), __import__("heavy").importer, __import__("numpy").random.random()

    module("heavy", "import os\nimporter = os.getpid()")
    with Executor(1, fresh=True) as pool:
        submitted = [pool.submit(work) for _ in range(4)]
    pids, importers, draws = zip(*(future.result() for future in submitted[1:]), strict=True)
    assert len(set(pids)) == len(set(draws)) == 3
    assert len(set(importers)) == 1 and importers[0] not in pids


def test_a_module_that_starts_cuda_is_left_to_the_fresh_workers(rig, module):
    def work():
        early = "harmless" in sys.modules
        return __import__("eager").importer == os.getpid(), __import__("harmless") and early

    module("eager", "import os, tasks\nimporter = tasks.use(1)")
    module("harmless", "")
    with Executor(1, fresh=True) as pool:
        own, early = zip(*(pool.submit(work).result() for _ in range(4)), strict=True)
    assert all(own) and early[-1]
