"""The simulated CUDA driver, with no guard."""

import time
from pathlib import Path

import pytest
from driver_rig import CARD, CONTEXT, GIB, MIB, OUT, RESERVE, UUIDS, until

FREE = CARD - RESERVE - CONTEXT


def visible(job):
    if job.result("cuInit", 0):
        return []
    found = (job.cuDeviceGetUuid_v2(bytearray(16), i) for i in range(job.cuDeviceGetCount(OUT)))
    return [[uuid[4:12] for uuid in UUIDS].index(uuid[:4].hex()) for uuid in found]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, [0, 1, 2, 3]),
        ("", []),
        ("2,1", [2, 1]),
        ("0,2,-1,1", [0, 2]),
        ("3,4,1", [3]),
        ("0,0", []),
        ("0, 1", [0, 1]),
        ("1gpu2,2x", [1, 2]),
        (f"{UUIDS[2][:12]},{UUIDS[0]}", [2, 0]),
        ("GPU-", []),
        (f"0,{UUIDS[1]}", [0]),
        (f"{UUIDS[1]},0", [1]),
        ("NoDevFiles", []),
    ],
)
def test_visible_devices(machine, value, expected):
    machine.spec = "4x24G"
    assert visible(machine.job(CUDA_VISIBLE_DEVICES=value)) == expected


def test_the_fastest_comes_first_unless_ordered_by_bus(machine):
    machine.spec = "4x24G,fastest=2"
    assert visible(machine.job()) == [2, 0, 1, 3]
    assert visible(machine.job(CUDA_DEVICE_ORDER="PCI_BUS_ID")) == [0, 1, 2, 3]


def test_memory_is_shared_and_runs_out_to_the_byte(machine):
    first, second = machine.job().use(), machine.job().use()
    assert first.alloc(20 * GIB)
    left = FREE - CONTEXT - 20 * GIB
    assert second.info() == (left, CARD)
    assert not second.alloc(left + 1)
    assert not second.alloc(2**64 - 1)
    assert second.alloc(left)
    first.kill()
    assert second.alloc(20 * GIB + CONTEXT)


def test_a_block_above_1_mib_costs_whole_pages_of_2_mib(machine):
    job = machine.job().use()
    job.alloc(MIB)
    job.alloc(MIB + 1)
    assert job.info()[0] == FREE - 3 * MIB


def test_managed_memory_may_exceed_the_card_and_gives_way(machine):
    job = machine.job().use()
    job.cuMemAllocManaged(OUT, 30 * GIB, 1)
    card = machine.survey()[0]
    assert (card["memory"][1], card["processes"]) == (0, [[job.process.pid, CONTEXT]])
    assert job.alloc(20 * GIB)


def test_an_asynchronous_free_serves_only_its_stream_until_a_synchronisation(machine):
    job = machine.job().use()
    pool = job.cuDeviceGetDefaultMemPool(OUT, 0)
    one, other = job.cuStreamCreate(OUT, 0), job.cuStreamCreate(OUT, 0)
    for stream in (one, one, other):
        job.cuMemFreeAsync(job.cuMemAllocAsync(OUT, GIB, stream), stream)
    job.cuMemPoolTrimTo(pool, 0)
    assert job.info()[0] == FREE - 2 * GIB
    job.cuStreamSynchronize(one)
    assert job.info()[0] == FREE - GIB
    job.cuCtxSynchronize()
    assert job.info()[0] == FREE
    reserved_high, used_high = 6, 8
    assert job.cuMemPoolGetAttribute(pool, reserved_high, OUT) == 2 * GIB
    assert job.cuMemPoolGetAttribute(pool, used_high, OUT) == GIB


@pytest.mark.parametrize(("auto_free", "second_launch"), [(0, 1), (1, 0)])
def test_a_graph_that_keeps_its_memory_runs_again_only_if_it_frees_on_launch(
    machine, auto_free, second_launch
):
    job = machine.job().use()
    stream = job.cuStreamCreate(OUT, 0)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.cuMemAllocAsync(OUT, GIB, stream)
    graph = job.cuGraphInstantiateWithFlags(OUT, job.cuStreamEndCapture(stream, OUT), auto_free)
    assert [job.result("cuGraphLaunch", graph, stream) for _ in range(2)] == [0, second_launch]


def test_an_exclusive_card_under_mps_admits_only_its_clients(machine):
    machine.spec = "24G,mode=0:exclusive,mps=0"
    pipes = {"CUDA_MPS_PIPE_DIRECTORY": machine.folder}
    assert "error 46" in machine.run("puppet", "info", status=1, **pipes).err
    (machine.folder / "control").touch()
    jobs = [machine.job(**pipes).use() for _ in range(2)]
    (card,) = machine.survey()
    assert [size for _, size in card["processes"]] == [30 * MIB]
    assert card["mps_clients"] == [job.process.pid for job in jobs]


def test_memory_comes_back_on_exec(machine):
    watcher, job = machine.job().use(), machine.job().use()
    assert job.alloc(GIB)
    job.send("eval", "os.execv('/bin/cat', ['cat'])")
    until(lambda: watcher.info() == (FREE, CARD))
    assert job.process.poll() is None


def test_bytes_are_kept_and_cost_only_where_touched(machine):
    job = machine.job().use()
    address = job.alloc(20 * GIB)
    job.cuMemcpyHtoD_v2(address + GIB, b"stale", 5)
    job.cuMemsetD8_v2(address + 1, 0, 20 * GIB - 1)
    job.cuMemcpyHtoD_v2(address + GIB + 1, b"abc", 3)
    job.cuMemsetD8_v2(address + GIB + 3, ord("z"), 1)
    assert job.cuMemcpyDtoH_v2(bytearray(5), address + GIB, 5) == b"\0abz\0"
    assert job.result("cuMemcpyHtoD_v2", address + 20 * GIB - 1, b"ab", 2) == 1
    resident_pages = int(Path(f"/proc/{job.process.pid}/statm").read_text().split()[1])
    assert resident_pages * 4096 < 200 * MIB


def test_compute_modes_and_a_lost_card(machine):
    machine.faults("mode=0:exclusive,mode=1:prohibited")
    job = machine.job().use()
    assert "error 46" in machine.run("puppet", "info", status=1).err
    assert job.result("cuDevicePrimaryCtxRetain", OUT, 1) == 46
    machine.faults("lost=0")
    assert job.result("cuMemAlloc_v2", OUT, MIB) == 999


def test_two_busy_trials_take_turns(machine):
    machine.spec = "24G,sharing=1"
    start = time.monotonic()
    trials = [machine.start("trial", "--busy=100", "--seconds=0.3") for _ in range(2)]
    assert [trial.wait() for trial in trials] == [0, 0]
    assert time.monotonic() - start >= 2 * 0.27


def test_a_greedy_trial_starves_the_next(machine):
    machine.start("trial", "--greedy", "--seconds=10", "--busy=0", "--seed=1")
    until(lambda: machine.survey()[0]["memory"][1] < GIB)
    assert "out of memory" in machine.run("trial", "--seconds=0", status=1).err


def test_a_bad_faults_file_is_reported_and_ignored(machine):
    machine.faults("stranger=0:2G,lost=9")
    run = machine.run("puppet", "info")
    assert run.lines == [f"free={FREE} total={CARD}"]
    assert run.err.count("cannot simulate 'lost=9'") == 1
