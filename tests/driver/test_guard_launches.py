"""The guard counts an elastic job's launches, and changes no launch in any lease."""

import struct
import time

import pytest
from driver_rig import GIB, OUT, ROUTES

INVALID_VALUE, NOT_READY = 1, 600
KERNEL_CALLS = ["cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel"]


@pytest.fixture
def ledger(machine):
    return machine.lease("elastic", 4 * GIB)


def kernel_of(job, name=b"empty"):
    return job.cuModuleGetFunction(OUT, job.cuModuleLoadData(OUT, b""), name)


def launch(job, kernel, call="cuLaunchKernel", shape=(1,) * 6, stream=0, params=0):
    if call.startswith("cuLaunchKernelEx"):
        return job.result(call, struct.pack("7IQQI4x", *shape, 0, stream, 0, 0), kernel, params, 0)
    return job.result(call, kernel, *shape, 0, stream, params, 0)


@pytest.mark.parametrize("route", ROUTES)
def test_every_kind_of_launch_counts_once(machine, ledger, route):
    job = machine.job(ledger, route).use()
    kernel = kernel_of(job)
    graph = job.cuGraphInstantiateWithFlags(OUT, job.cuGraphCreate(OUT, 0), 0)
    job.cuGraphUpload(graph, 0)
    assert ledger.take_launch() is None

    numbers = []
    for call in KERNEL_CALLS:
        assert launch(job, kernel, call) == 0
        numbers.append(ledger.take_launch().number)
    job.cuGraphLaunch(graph, 0)
    assert [*numbers, ledger.take_launch().number] == [1, 2, 3, 4]


def test_linked_processes_share_one_count(machine, ledger):
    for first in (1, 7):
        assert machine.run("linked", "launch", under=ledger).lines == ["0"] * 6
        assert ledger.take_launch().number == first


def test_a_mark_has_the_time_of_its_launch(machine, ledger):
    job = machine.job(ledger).use()
    kernel = kernel_of(job)
    before = time.monotonic()
    launch(job, kernel)
    after = time.monotonic()
    launch(job, kernel)
    assert before < ledger.take_launch().at < after
    assert ledger.take_launch() is None


@pytest.mark.parametrize("mode", ["count", "fixed", "elastic"])
@pytest.mark.parametrize("suffix", ["", "_ptsz"])
def test_launches_reach_the_driver_unchanged(machine, mode, suffix):
    ledger = machine.lease(mode, 4 * GIB)
    job = machine.job(ledger).use()
    spin, stream = kernel_of(job, b"spin"), job.cuStreamCreate(OUT, 0)
    length = job.cuMemHostAlloc(OUT, 8, 0)
    job.call("eval", f"ctypes.memmove({length}, {struct.pack('Q', 6_000_000)}, 8)")
    params = struct.pack("Q", length)
    for call in (name + suffix for name in KERNEL_CALLS):
        for empty in range(6):
            shape = [int(i != empty) for i in range(6)]
            assert launch(job, spin, call, shape, stream, params) == INVALID_VALUE
        assert launch(job, spin, call, stream=stream, params=params) == 0
        assert [job.result("cuStreamQuery", stream) for _ in range(2)] == [NOT_READY, 0]
    assert (ledger.take_launch() is not None) == (mode == "elastic")


def test_every_enclosing_elastic_lease_counts_a_launch_once(machine):
    ledgers = [machine.lease(mode, 4 * GIB, uuid="") for mode in ("elastic", "fixed", "elastic")]
    job = machine.job(ledgers).use(0).use(1)
    kernel = kernel_of(job)
    for number in (1, 2):
        launch(job, kernel)
        marks = [ledger.take_launch() for ledger in ledgers]
        assert [mark and mark.number for mark in marks] == [number, None, number]


def test_a_forked_child_does_not_use_its_parents_handles(machine, ledger):
    script = """
import ctypes, os
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
if not os.fork():
    driver.cuLaunchKernelEx(None, None, None, None)
    os._exit(0)
print(os.wait()[1])
"""
    assert machine.python(script, under=ledger) == 0
    assert ledger.take_launch() is None
