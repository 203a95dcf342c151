"""Every kind of memory is charged, refused past the share, and refunded."""

import struct

import pytest
from driver_rig import (
    CARD,
    CONTEXT,
    DEVICE,
    GIB,
    HOST_NUMA,
    MIB,
    OUT,
    OUT_OF_MEMORY,
    RESERVE,
    ROUTES,
    UUIDS,
    allocation_properties,
    pool_properties,
    word,
)

SHARE = 4 * GIB
FLOAT = 0x20
RELEASE_THRESHOLD = 4


def shape(size, flags=0):
    """A 3D array of floats, of that size."""
    return struct.pack("3Q3I4x", 1024, 1024, size // (4 * MIB), FLOAT, 1, flags)


def node(size):
    return pool_properties() + struct.pack("16xQ8x", size)


# How to ask for `size` bytes, and the call that frees them.
KINDS = {
    "plain": (lambda size: ("cuMemAlloc_v2", OUT, size), "cuMemFree_v2"),
    "managed": (lambda size: ("cuMemAllocManaged", OUT, size, 1), "cuMemFree_v2"),
    "pitched": (
        lambda size: ("cuMemAllocPitch_v2", OUT, OUT, MIB - 100, size // MIB, 4),
        "cuMemFree_v2",
    ),
    "async": (lambda size: ("cuMemAllocAsync", OUT, size, 0), "cuMemFreeAsync"),
    "virtual": (
        lambda size: ("cuMemCreate", OUT, size, allocation_properties(), 0),
        "cuMemRelease",
    ),
    "array": (
        lambda size: ("cuArrayCreate_v2", OUT, struct.pack("2Q2I", 16384, size >> 18, FLOAT, 4)),
        "cuArrayDestroy",
    ),
    "3d": (lambda size: ("cuArray3DCreate_v2", OUT, shape(size)), "cuArrayDestroy"),
    "mipmapped": (
        lambda size: ("cuMipmappedArrayCreate", OUT, shape(size), 1),
        "cuMipmappedArrayDestroy",
    ),
}


@pytest.fixture
def ledger(machine):
    return machine.lease("fixed", SHARE)


@pytest.fixture
def job(machine, ledger):
    return machine.job(ledger).use()


def on_card(machine):
    """What other processes hold, as one with no guard sees it."""
    free = int(machine.run("puppet", "info").lines[0].split()[0].removeprefix("free="))
    return CARD - RESERVE - CONTEXT - free


@pytest.mark.parametrize("route", ROUTES)
def test_each_kind_on_each_route(machine, ledger, route):
    job = machine.job(ledger, route).use()
    assert job.cuDeviceTotalMem_v2(OUT, 0) == SHARE
    for kind, (request, free) in KINDS.items():
        result, (handle, *_) = job.call(*request(2 * GIB))
        assert result == 0, kind
        assert job.info() == (2 * GIB - CONTEXT, SHARE), kind
        assert job.result(*request(2 * GIB)) == OUT_OF_MEMORY, kind
        assert job.result(free, handle, 0) == 0, kind
        job.cuStreamSynchronize(0)
        assert ledger.account.used == CONTEXT, kind
    account = ledger.account
    assert (account.refusals, account.card_refusals) == (len(KINDS), 0)
    assert account.peak == account.refused_used == 2 * GIB + CONTEXT
    assert account.refused_size == 2 * GIB


@pytest.mark.parametrize("kind", ["plain", "pitched", "array"])
def test_blocks_are_charged_in_the_drivers_pages(machine, ledger, job, kind):
    request, _ = KINDS[kind]
    job.alloc(SHARE - CONTEXT - 40 * MIB)
    assert [job.result(*request(3 * MIB)) for _ in range(11)] == [0] * 10 + [OUT_OF_MEMORY]
    assert ledger.account.used == on_card(machine) == SHARE


def test_a_linked_program(machine, ledger):
    assert machine.run("linked", "3G", "1G", "100M", under=ledger).lines == ["0", "2", "0"]


def test_a_whole_gpu_is_only_counted(machine):
    steps = ["info", "try=20G", "try=1T", "try=3G", "info", "try=3G", "free", "info"]
    ledger = machine.lease("count", GIB)
    guarded = machine.run("puppet", *steps, under=ledger)
    assert guarded == machine.run("puppet", *steps)
    assert machine.survey(under=ledger) == machine.survey()
    assert ledger.account.peak == 23 * GIB + CONTEXT
    assert ledger.account.refusals == ledger.account.card_refusals == 2


def test_mipmap_levels_count_and_sparse_arrays_do_not(machine, ledger, job):
    job.cuMipmappedArrayCreate(OUT, shape(GIB), 4)
    job.cuArray3DCreate_v2(OUT, shape(100 * GIB, flags=0x40))
    assert ledger.account.used == on_card(machine) > GIB + GIB // 8 + CONTEXT


def test_a_failed_free_refunds_nothing(ledger, job):
    address = job.alloc(GIB)
    assert job.result("cuMemFree_v2", address + 512) == 1
    job.cuCtxSetCurrent(0)
    assert job.result("cuMemFreeAsync", address, 0) == 201
    assert ledger.account.allocated == GIB
    job.cuMemFree_v2(address)
    assert ledger.account.allocated == 0


@pytest.mark.parametrize(
    ("create", "destroy"),
    [
        (("cuCtxCreate_v2", OUT, 0, 0), "cuCtxDestroy_v2"),
        (("cuCtxCreate_v3", OUT, 0, 0, 0, 0), "cuCtxDestroy"),
        (("cuCtxCreate_v4", OUT, 0, 0, 0), "cuCtxDetach"),
    ],
)
def test_a_context_takes_its_plain_memory_with_it(machine, ledger, create, destroy):
    job = machine.job(ledger, "proc_v2").use()
    job.alloc(100 * MIB)
    _, (context,) = job.call(*create)
    job.alloc(GIB)
    job.cuArray3DCreate_v2(OUT, shape(GIB))
    job.cuMemCreate(OUT, 64 * MIB, allocation_properties(), 0)
    job.cuMemAllocAsync(OUT, 32 * MIB, 0)
    assert ledger.account.used == 2 * CONTEXT + 2 * GIB + 196 * MIB
    assert job.result(destroy, context) == 0
    assert ledger.account.used == on_card(machine) == CONTEXT + 196 * MIB


@pytest.mark.parametrize("suffix", ["", "_v2"])
def test_the_primary_context_ends_at_its_last_release_or_a_reset(machine, ledger, suffix):
    job = machine.job(ledger, "proc_v2").use().use()
    job.alloc(GIB)
    job.call(f"cuDevicePrimaryCtxRelease{suffix}", 0)
    assert ledger.account.used == CONTEXT + GIB
    job.call(f"cuDevicePrimaryCtxRelease{suffix}", 0)
    assert ledger.account.used == 0
    job.use().alloc(GIB)
    assert ledger.account.used == CONTEXT + GIB
    job.call(f"cuDevicePrimaryCtxReset{suffix}", 0)
    assert ledger.account.used == on_card(machine) == 0


def test_a_context_must_fit_too(machine):
    ledger = machine.lease("fixed", 300 * MIB)
    assert "out of memory" in machine.run("puppet", "info", under=ledger, status=1).err
    run = machine.run("puppet", "info", under=ledger, BERTH_CONTEXT_SIZE=100)
    assert run.lines == [f"free={200 * MIB} total={300 * MIB}"]


def test_virtual_memory_lasts_until_its_last_handle_and_mapping(machine, ledger, job):
    base = job.cuMemAddressReserve(OUT, 2 * GIB, 0, 0, 0)
    for address in (base, base + GIB):
        handle = job.cuMemCreate(OUT, GIB, allocation_properties(), 0)
        job.cuMemMap(address, GIB, 0, handle, 0)
        job.cuMemRelease(handle)
    job.cuMemRelease(job.cuMemRetainAllocationHandle(OUT, base + 4096))  # as NCCL does
    assert job.result("cuMemUnmap", base, 3 * GIB) == 1
    assert ledger.account.allocated == 2 * GIB

    kept = job.cuMemRetainAllocationHandle(OUT, base)
    job.cuMemUnmap(base, 2 * GIB)
    assert ledger.account.used == on_card(machine) == GIB + CONTEXT
    job.cuMemRelease(kept)
    assert ledger.account.allocated == 0


def test_host_memory_and_imports_are_free(ledger, job):
    job.cuMemCreate(OUT, 8 * GIB, allocation_properties(HOST_NUMA, 7), 0)
    host_pool = job.cuMemPoolCreate(OUT, pool_properties(HOST_NUMA))
    job.cuMemFreeAsync(job.cuMemAllocFromPoolAsync(OUT, 8 * GIB, host_pool, 0), 0)
    assert ledger.account.peak == CONTEXT

    exported = job.cuIpcGetMemHandle(bytearray(64), job.alloc(2 * GIB))
    job.cuIpcCloseMemHandle(job.cuIpcOpenMemHandle_v2(OUT, (exported,), 1))
    handle = job.cuMemCreate(OUT, GIB, allocation_properties(), 0)
    fd = job.cuMemExportToShareableHandle(OUT, handle, 1, 0)
    job.cuMemRelease(job.cuMemImportFromShareableHandle(OUT, fd, 1))
    assert ledger.account.used == ledger.account.peak == 3 * GIB + CONTEXT


def test_a_pool_costs_what_it_reserves(machine, ledger, job):
    for _ in range(200):
        job.cuMemFreeAsync(job.cuMemAllocAsync(OUT, 3 * GIB + 1, 0), 0)
    assert ledger.account.used == on_card(machine) == CONTEXT + 3 * GIB + 32 * MIB
    event = job.cuEventCreate(OUT, 0)
    job.cuEventRecord(event, 0)
    job.cuEventSynchronize(event)
    assert (ledger.account.used, ledger.account.refusals) == (CONTEXT, 0)


def test_an_idle_pool_is_trimmed_before_a_refusal(machine, ledger, job):
    pool = job.cuDeviceGetDefaultMemPool(OUT, 0)
    job.cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, word(2**64 - 1))
    job.cuMemFreeAsync(job.cuMemAllocFromPoolAsync(OUT, 3 * GIB, pool, 0), 0)
    job.cuCtxSynchronize()
    assert ledger.account.allocated == 3 * GIB
    assert job.alloc(2 * GIB)
    assert ledger.account.used == on_card(machine) == CONTEXT + 2 * GIB


@pytest.mark.parametrize("mode", ["fixed", "elastic"])
@pytest.mark.parametrize("call", ["cuMemAlloc_v2", "cuMemAllocAsync"])
def test_memory_that_another_stream_has_freed_is_reclaimed_first(machine, mode, call):
    ledger = machine.lease(mode, SHARE if mode == "fixed" else CARD - RESERVE)
    job = machine.job(ledger).use()
    one, other = job.cuStreamCreate(OUT, 0), job.cuStreamCreate(OUT, 0)
    job.cuMemFreeAsync(job.cuMemAllocAsync(OUT, 3 * GIB, one), one)
    assert job.result(call, OUT, 3 * GIB, other) == 0
    assert ledger.account.peak == on_card(machine) == CONTEXT + 3 * GIB
    assert ledger.account.refusals == 0


@pytest.mark.parametrize("route", ["dlsym", "per_thread"])
def test_the_guard_does_not_synchronise_during_a_capture(machine, ledger, route):
    job = machine.job(ledger, route).use()
    one, other = job.cuStreamCreate(OUT, 0), job.cuStreamCreate(OUT, 0)
    job.cuMemFreeAsync(job.cuMemAllocAsync(OUT, 3 * GIB, one), one)
    job.cuStreamBeginCapture_v2(other, 2)
    assert not job.alloc(3 * GIB)
    job.cuStreamEndCapture(other, OUT)
    assert job.alloc(3 * GIB)


def test_rounding_past_the_share_is_undone(machine, ledger, job):
    assert job.result("cuMemAllocAsync", OUT, SHARE - CONTEXT, 0) == OUT_OF_MEMORY
    assert ledger.account.used == on_card(machine) == CONTEXT


def test_a_destroyed_pool_is_charged_until_its_last_free(machine, ledger, job):
    pool = job.cuMemPoolCreate(OUT, pool_properties())
    address = job.cuMemAllocFromPoolAsync(OUT, GIB, pool, 0)
    job.cuMemPoolDestroy(pool)
    assert ledger.account.used == on_card(machine) == CONTEXT + GIB
    job.cuMemFree_v2(address)
    assert ledger.account.used == on_card(machine) == CONTEXT


@pytest.mark.parametrize("route", ["dlsym", "proc_v2"])
@pytest.mark.parametrize("setter", ["cuDeviceSetMemPool", "cuMemSetMemPool"])
def test_charges_follow_a_change_of_the_current_pool(machine, ledger, route, setter):
    job = machine.job(ledger, route).use()
    job.cuMemAllocAsync(OUT, GIB, 0)
    pool = job.cuMemPoolCreate(OUT, pool_properties())
    where = [0] if setter == "cuDeviceSetMemPool" else [struct.pack("2i", DEVICE, 0), 1]
    assert job.result(setter, *where, pool) == 0
    address = job.cuMemAllocAsync(OUT, 256 * MIB, 0)
    assert ledger.account.allocated == GIB + 256 * MIB
    job.cuMemFreeAsync(address, 0)
    job.cuMemPoolDestroy(pool)
    job.cuMemAllocAsync(OUT, 512 * MIB, 0)
    assert ledger.account.allocated == GIB + 512 * MIB


def test_async_memory_finds_the_gpu_of_a_context_that_is_not_primary(machine):
    ledger = machine.lease("fixed", SHARE, uuid=UUIDS[1])
    job = machine.job(ledger)
    job.cuInit(0)
    job.cuCtxCreate_v2(OUT, 0, 1)
    stream = job.cuStreamCreate(OUT, 0)
    job.cuMemAllocAsync(OUT, GIB, stream)
    job.use(0).cuMemAllocAsync(OUT, GIB, stream)
    assert [account.allocated for account in ledger.accounts()] == [2 * GIB, 0]


def test_async_memory_is_charged_to_the_streams_gpu(machine):
    ledger = machine.lease("fixed", SHARE, also=[UUIDS[1], "fixed", SHARE, 0, 0])
    job = machine.job(ledger).use(1)
    stream = job.cuStreamCreate(OUT, 0)
    job.use(0).cuMemAllocAsync(OUT, GIB, stream)
    pool = job.cuMemGetDefaultMemPool(OUT, struct.pack("2i", 1, 1), 1)
    job.cuMemAllocFromPoolAsync(OUT, GIB, pool, 0)
    assert [account.allocated for account in ledger.accounts()] == [0, 2 * GIB]


@pytest.mark.parametrize("route", ["dlsym", "per_thread"])
def test_a_captured_graph_is_charged_at_launch_until_trimmed(machine, ledger, route):
    job = machine.job(ledger, route).use()
    stream = job.cuStreamCreate(OUT, 0)
    job.cuStreamBeginCapture_v2(stream, 0)
    assert job.result("cuMemAllocAsync", OUT, 5 * GIB, stream) == OUT_OF_MEMORY
    for _ in range(3):
        job.cuMemFreeAsync(job.cuMemAllocAsync(OUT, 2 * GIB, stream), stream)
    graph = job.cuGraphInstantiateWithFlags(OUT, job.cuStreamEndCapture(stream, OUT), 0)
    assert ledger.account.peak == CONTEXT
    job.cuGraphLaunch(graph, stream)
    job.cuGraphLaunch(graph, stream)
    assert ledger.account.used == on_card(machine) == CONTEXT + 2 * GIB
    job.cuDeviceGraphMemTrim(0)
    assert ledger.account.used == CONTEXT


@pytest.mark.parametrize("route", ["dlsym", "proc_v2"])
@pytest.mark.parametrize("add", ["cuGraphAddNode_v2", "cuGraphAddNode_v3"])
def test_a_graph_node_past_the_share_is_refused(machine, ledger, route, add):
    job = machine.job(ledger, route).use()
    general = (struct.pack("i12x", 10) + node(SHARE)).ljust(256, b"\0")
    graph = job.cuGraphCreate(OUT, 0)
    assert job.result(add, OUT, graph, 0, 0, 0, bytearray(general)) == OUT_OF_MEMORY


@pytest.mark.parametrize("start", ["cuGraphLaunch", "cuGraphUpload"])
def test_a_graph_whose_nodes_add_up_past_the_share_is_refused(machine, ledger, job, start):
    graph = job.cuGraphCreate(OUT, 0)
    general = (struct.pack("i12x", 10) + node(1536 * MIB)).ljust(256, b"\0")
    job.cuGraphAddMemAllocNode(OUT, graph, 0, 0, bytearray(node(1536 * MIB)))
    job.cuGraphAddNode(OUT, graph, 0, 0, bytearray(general))
    job.cuGraphAddNode_v2(OUT, graph, 0, 0, 0, bytearray(general))
    assert job.result(start, job.cuGraphInstantiateWithFlags(OUT, graph, 0), 0) == OUT_OF_MEMORY
    assert ledger.account.used == on_card(machine) == CONTEXT
