"""Replays of how frameworks size and retry their allocations, and NVIDIA's own clients."""

import subprocess

import pytest
from driver_rig import (
    CARD,
    CONTEXT,
    CUDA_HOME,
    GIB,
    GUARD,
    MIB,
    OUT,
    OUT_OF_MEMORY,
    REPO,
    RESERVE,
    SIM,
    allocation_properties,
    word,
)

SHARE = 11 * GIB


def in_pages(size):
    return -(-size // (2 * MIB)) * 2 * MIB


def back_off(job, size, factor):
    while not job.alloc(size):
        size = int(size * factor)
    return in_pages(size)


def tensorflow(job):
    free, _ = job.info()
    return back_off(job, free - (225 if free < 2 * GIB else 1536) * MIB, 0.9)


def jax(job):
    return back_off(job, job.info()[1] * 3 // 4, 0.9)


def rmm(job):
    pool = back_off(job, job.info()[0] // 2, 0.5)
    return pool + back_off(job, pool + MIB, 0.5)


def vllm(job):
    free, total = job.info()
    assert free >= 0.9 * total
    weights = 2 * GIB
    job.alloc(weights)
    activations = job.alloc(GIB)
    peak = total - job.info()[0]
    job.cuMemFree_v2(activations)
    cache = int(0.9 * total) - peak
    assert job.alloc(cache)
    return weights + in_pages(cache)


def caching(job):
    """PyTorch's native allocator, CuPy and Numba: on a refusal, free what is cached and retry."""
    for address in list(iter(lambda: job.alloc(GIB), None)):
        assert not job.alloc(GIB)
        job.cuMemFree_v2(address)
        assert job.alloc(GIB)
    return 10 * GIB


def pytorch_expandable(job):
    step, handles = 200 * MIB, []
    base = job.cuMemAddressReserve(OUT, job.cuDeviceTotalMem_v2(OUT, 0) * 9 // 8, 0, 0, 0)
    while (made := job.call("cuMemCreate", OUT, step, allocation_properties(), 0))[0] == 0:
        job.cuMemMap(base + len(handles) * step, step, 0, made[1][0], 0)
        handles += made[1]
    assert made[0] == OUT_OF_MEMORY
    job.cuMemUnmap(base + (len(handles) - 1) * step, step)
    job.cuMemRelease(handles.pop())
    return len(handles) * step


def pytorch_async(job):
    job.cuMemPoolSetAttribute(job.cuDeviceGetDefaultMemPool(OUT, 0), 4, word(2**64 - 1))
    for size in (4 * GIB, 10 * GIB, 2 * GIB):
        job.cuMemFreeAsync(job.cuMemAllocAsync(OUT, size, 0), 0)
        job.cuStreamSynchronize(0)
    assert job.result("cuMemAllocAsync", OUT, SHARE, 0) == OUT_OF_MEMORY
    return 10 * GIB


@pytest.mark.parametrize(
    "framework", [tensorflow, jax, rmm, vllm, caching, pytorch_expandable, pytorch_async]
)
def test_two_unchanged_jobs_each_size_themselves_to_their_share(machine, framework):
    ledgers = [machine.lease("fixed", SHARE) for _ in range(2)]
    first, second = (framework(machine.job(ledger, "proc_itself").use()) for ledger in ledgers)
    assert SHARE // 2 < first == second < SHARE
    for ledger in ledgers:
        assert (ledger.account.allocated, ledger.account.card_refusals) == (first, 0)


def test_jax_backs_off_in_a_small_share(machine):
    ledger = machine.lease("fixed", GIB)
    assert GIB // 2 < jax(machine.job(ledger).use()) <= GIB - CONTEXT
    assert ledger.account.refusals == 2


def test_nvidia_ml_py_sees_the_share_as_the_card(machine):
    ledger = machine.lease("fixed", SHARE)
    job = machine.job(ledger).use()
    job.alloc(GIB)
    own, other = machine.survey(under=ledger)
    used = GIB + CONTEXT
    assert own["memory"] == [SHARE, SHARE - used, used]
    assert own["memory2"] == [SHARE, 0, SHARE - used, used]
    assert own["processes"] == [[job.process.pid, used]]
    assert other["memory"] == [CARD, CARD - RESERVE, RESERVE]


@pytest.mark.parametrize("per_thread", [None, "1"])
def test_cuda_bindings_is_held_to_the_share(machine, per_thread):
    pytest.importorskip("cuda.bindings", reason="cuda-bindings is not installed")
    script = """
from cuda.bindings import driver as cu
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0)[1])
calls = [cu.cuMemAlloc(4 << 30), cu.cuMemAllocAsync(4 << 30, 0)]
calls += [cu.cuMemAlloc(4 << 30), cu.cuMemAllocAsync(4 << 30, 0)]
print([int(call[0]) for call in calls] + list(cu.cuMemGetInfo()[1:]))
"""
    answers = machine.python(
        script,
        under=machine.lease("fixed", SHARE),
        CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=per_thread,
    )
    assert answers == [0, 0, 2, 2, 3 * GIB - CONTEXT, SHARE]


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_nvidias_runtime_is_handed_a_wrapper_for_every_memory_function(machine, runtime):
    nvcc = CUDA_HOME / "bin/nvcc"
    if not nvcc.exists():
        pytest.skip(f"there is no {nvcc}; set CUDA_HOME")
    program, source = machine.folder / "runtime", REPO / "tests/driver/runtime_table.c"
    options = [f"--cudart={runtime}", f"-L{CUDA_HOME}/lib64", "-D_GNU_SOURCE", "-ldl"]
    subprocess.run([nvcc, source, *options, "-o", program], check=True)

    def table(**options):
        path = f"{SIM}:{CUDA_HOME}/lib64"
        return {
            tuple(it.split()) for it in machine.run(program, LD_LIBRARY_PATH=path, **options).lines
        }

    looked_up = {symbol for _, symbol in table()}
    guarded = table(under=machine.lease("fixed", SHARE))
    assert {"cuMemAlloc_v2", "cuMemAllocAsync_ptsz", "cuDevicePrimaryCtxRetain"} <= looked_up
    wrapped = {symbol for library, symbol in guarded if library == GUARD.name}
    direct = {symbol for library, symbol in guarded if library != GUARD.name}
    assert not direct & exports(GUARD)
    assert "cuModuleLoadData" in direct
    assert {"cuLaunchKernel", "cuLaunchKernel_ptsz", "cuLaunchKernelEx"} <= wrapped
    assert {"cuMemAlloc_v2", "cuMemAllocAsync_ptsz", "cuMemGetInfo_v2", "cuMemFree_v2"} <= wrapped
