"""berth's promises, to PyTorch."""

import re

import promises
import pytest
from hardware_rig import GIB, IN_SHARE, LARGEST_CONTEXT, SIMULATED, UNGUARDED, until

FRAMEWORK = "torch"
pytestmark = pytest.mark.usefixtures("framework")


@pytest.fixture(params=["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"])
def each_allocator(request, berth):
    berth.env["PYTORCH_CUDA_ALLOC_CONF"] = request.param


def test_it_sees_the_share_as_the_card(berth):
    promises.check_sees_share_as_card(berth, "with_torch.look")


def test_a_whole_gpu_looks_as_it_does_without_the_guard(berth):
    promises.check_sees_whole_gpu_unchanged(berth, "with_torch.look")


def test_a_share_holds(berth, gpu, each_allocator):
    promises.check_is_held_to_share(berth, gpu, "with_torch.fill")


def test_a_job_past_its_share_is_told_what_to_change(berth):
    promises.check_fails_with_reason(berth, "with_torch.hold")


@pytest.mark.computes
@pytest.mark.parametrize("lease", [(), IN_SHARE], ids=["whole", "share"])
def test_training_is_unchanged(berth, lease):
    bare = berth.run(UNGUARDED, "with_torch.train").losses
    assert bare[-1] < bare[0]
    assert berth.run(lease, "with_torch.train").losses == pytest.approx(bare, rel=1e-2)


@pytest.mark.computes
def test_a_graph_is_captured_and_replayed(berth, each_allocator):
    assert berth.run(IN_SHARE, "with_torch.replay_graph").results == [3, 5, 7]


@pytest.mark.computes
def test_a_tensor_that_two_processes_share_is_charged_once(berth):
    assert berth.run(["--gpu-mem", "5G"], "with_torch.share_by_ipc", 3 * GIB).ends == [2, 2]


def test_auto_grows_to_what_it_needs(berth):
    record = berth.queue(["--gpu-mem", "auto"], "with_torch.hold", 5 * GIB)
    assert record.state == "done", record.output
    assert 5 * GIB < record.gpu_mem_peak < 7 * GIB


@pytest.mark.parametrize("kind", ["own kernel", "cuBLAS", "cuDNN"])
def test_auto_counts_its_launches(berth, kind):
    """NVIDIA's runtime and libraries must launch through the functions that the guard wraps."""
    if SIMULATED and kind != "own kernel":
        pytest.skip(f"the stand-in for {kind} launches nothing")
    calls = 100
    record = berth.queue(["--gpu-mem", "auto"], "with_torch.count_launches", kind, calls)
    assert record.state == "done", record.output
    launches = int(re.search(r'"launches": (\d+)', record.output)[1])
    print("launches:", launches)
    assert launches == calls if kind == "own kernel" else launches >= calls


def test_auto_takes_a_ragged_job_for_its_need_and_not_for_its_cache(berth):
    """The guard must know PyTorch's allocator among its callers, through NVIDIA's own runtime."""
    gate = berth.folder / "gate"
    job = berth.submit(["--gpu-mem", "auto"], "with_torch.ragged", GIB // 2, GIB, gate)

    def is_trimmed():
        view = berth.json("show", job)
        return view["ended"] or 0 < (view["gpu_mem"] or 0) < 3 * GIB

    until(is_trimmed, "its lease to be trimmed")
    gate.touch()
    record = berth.record(job)
    assert record.state == "done", record.output
    assert GIB < record.gpu_mem_peak < 2 * GIB + LARGEST_CONTEXT  # its cache would come to 12 GiB


@pytest.mark.computes
def test_nccl_starts_in_a_share(berth):
    assert berth.run(IN_SHARE, "with_torch.all_reduce").sums == [1]


@pytest.mark.computes
@pytest.mark.parametrize("virtual_memory", ["0", "1"])
@pytest.mark.parametrize("lease", [(), IN_SHARE], ids=["whole", "share"])
def test_nccl_joins_two_gpus(berth, two_gpus, lease, virtual_memory):
    berth.env["NCCL_CUMEM_ENABLE"] = virtual_memory
    assert berth.run(["--gpus", 2, *lease], "with_torch.all_reduce").sums == [3, 3]
