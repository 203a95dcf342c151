"""What `auto` learns of PyTorch: its need, and not its cache or a passing peak."""

import pytest
from rig import GIB, outcomes, until
from torch_rig import MODES, reports

AUTO = ["--gpu-mem", "auto"]

# Each batch is larger than the last, so no cached block fits the next. It needs about 4 GiB.
RAGGED = """
    import os, torch
    from models import await_file, report
    from torch import nn

    layers = [nn.TransformerEncoderLayer(512, 8, batch_first=True) for _ in range(6)]
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for rows in range(4, 65, 4):
        model(torch.empty(rows, 256, 512, device="cuda")).mean().backward()
        optimizer.step()
        if rows == 4 and os.environ.get("PAUSE"):
            await_file("go")
    report(reserved=torch.cuda.max_memory_reserved())
"""


def test_a_cache_grows_freely_on_a_whole_gpu_but_is_not_learned_under_auto(berth):
    command = berth.simulate("24G").script(RAGGED)
    (whole,) = reports(berth("run", "--", *command).stdout)
    assert whole["reserved"] > 10 * GIB
    job = berth.finish(berth.submit(*AUTO, "--", *command))
    assert (outcomes(job), job["refusals"]) == (["done"], 0)
    assert job["gpu_mem_peak"] < 6 * GIB
    assert berth.reach(berth.submit(*AUTO, "--", *command), "running")["gpu_mem"] < 6 * GIB


@pytest.mark.parametrize("mode", MODES)
def test_a_cache_gives_way_beside_a_large_neighbour(berth, mode):
    command = berth.simulate("24G").script(RAGGED)
    job = berth.submit(*AUTO, "--", *command, env={"PYTORCH_CUDA_ALLOC_CONF": mode, "PAUSE": "1"})
    berth.reach(berth.submit("--gpu-mem", "14G", "--", *berth.gate()), "running")
    berth.open("go")
    assert outcomes(berth.finish(job)) == ["done"]


@pytest.mark.parametrize(
    ("context", "env", "attempts"),
    [
        ("torch.cuda.graph(torch.cuda.CUDAGraph())", {}, ["done"]),
        ("contextlib.nullcontext()", {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}, ["done"]),
        ("torch.cuda.use_mem_pool(torch.cuda.MemPool())", {}, ["restarted", "done"]),
    ],
    ids=["capture", "no-cache", "private-pool"],
)
def test_a_script_gets_its_memory_where_pytorch_would_not_ask_again(berth, context, env, attempts):
    command = berth.script(f"""
        import contextlib, torch
        from models import fits, report
        with {context}:
            report(fits=fits(5))
    """)
    job = berth.finish(berth.submit(*AUTO, "--", *command, env=env))
    assert outcomes(job) == attempts
    for attempt in range(1, len(attempts) + 1):
        assert {"fits": False} not in reports(berth.log(job["id"], "--attempt", attempt))
    assert reports(berth.log(job["id"])) == [{"fits": True}]


def test_batch_size_finders_share_a_card_and_each_finds_what_it_would_alone(berth):
    command = berth.simulate("24G").script("""
        import torch
        from models import await_file, block, fits, report
        size = 0.25
        while fits(2 * size):
            size *= 2
        torch.cuda.empty_cache()
        held = block(1)
        report(found=size)
        await_file("gate")
    """)
    berth.sweep(*AUTO, "seed=1,2,3", "--", *command)
    until(lambda: berth.states() == ["running"] * 3, "all three to share the card")
    for trial in ("1.1", "1.2", "1.3"):
        assert until(lambda trial=trial: reports(berth.log(trial))) == [{"found": 16}]
    until(lambda: all(job["gpu_mem"] < 2 * GIB for job in berth.jobs()))
    berth.open()
    berth("wait", 1)
    assert [outcomes(job) for job in berth.jobs()] == [["done"]] * 3


@pytest.mark.parametrize("mode", MODES)
def test_a_workspace_search_is_shown_less_the_next_time(berth, mode):
    command = berth.simulate("24G").script("""
        import torch
        from models import GIB, block
        weights = block(1)
        block(torch.cuda.mem_get_info()[0] * 0.8 / GIB)
        torch.cuda.empty_cache()
    """)
    env = {"PYTORCH_CUDA_ALLOC_CONF": mode}
    first, second = (berth.finish(berth.submit(*AUTO, "--", *command, env=env)) for _ in range(2))
    assert first["gpu_mem_peak"] > 18 * GIB
    assert second["gpu_mem_peak"] < 2.5 * GIB
    assert outcomes(first) == outcomes(second) == ["done"]
