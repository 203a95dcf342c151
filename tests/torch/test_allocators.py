"""PyTorch's three allocator modes, each of which reaches the driver by another route."""

import pytest
from rig import CONTEXT, GIB, MIB, outcomes, until
from torch_rig import MODES, reports


@pytest.fixture(params=MODES)
def berth(berth, request):
    berth.env["PYTORCH_CUDA_ALLOC_CONF"] = request.param
    return berth.simulate("24G")


def test_a_share_holds(berth):
    script = berth.script("""
        import torch
        from models import block, fits, report, train

        train()
        card = torch.cuda.get_device_properties().total_memory
        report(total=torch.cuda.mem_get_info()[1], card=card)
        report(fits=[fits(size) for size in (2, 2.5, 3.25, 3.75, 3.25)])

        torch.cuda.empty_cache()
        held = block(1)
        torch.cuda.synchronize()
        report(free=torch.cuda.mem_get_info()[0], reserved=torch.cuda.memory_reserved())

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            output = block(1).zero_()
        graph.replay()
        graph.replay()
        report(fits=[fits(2), fits(1)])

        held = [block(0.25) for _ in range(16)]
    """)
    job = berth.finish(berth.submit("--gpu-mem", "4G", "--", *script))
    log = berth.log(job["id"])
    sizes, cache, account, graph = reports(log)
    assert sizes == {"total": 4 * GIB, "card": 4 * GIB}
    # Each of the first three fits only if the cached one before it is reused or given back.
    assert cache["fits"] == [True, True, True, False, True]
    assert account["free"] == 4 * GIB - CONTEXT - account["reserved"]
    assert graph["fits"] == [False, True]
    assert "torch.OutOfMemoryError" in log and job["reason"] == "gpu-memory"
    assert 3.25 * GIB + CONTEXT < job["gpu_mem_peak"] <= 4 * GIB


def test_an_auto_job_sees_the_card_and_waits_for_room(berth):
    script = berth.script("""
        import torch
        from models import await_file, block, fits, report, train

        train()
        held = block(2)
        report(total=torch.cuda.mem_get_info()[1])
        await_file("more")
        report(fits=[fits(12), fits(30)])
    """)
    job = berth.submit("--gpu-mem", "auto", "--", *script)
    neighbour = berth.submit("--gpu-mem", "14G", "--", *berth.gate())
    until(lambda: reports(berth.log(job)))
    berth.reach(neighbour, "running")
    assert 2 * GIB + CONTEXT < berth.show(job)["gpu_mem"] < 24 * GIB - 14 * GIB - 512 * MIB
    berth.open("more")
    until(lambda: "waits" in berth.why(job))
    berth.open()
    assert outcomes(berth.finish(job)) == ["done"]
    assert reports(berth.log(job)) == [{"total": 24 * GIB}, {"fits": [True, False]}]
