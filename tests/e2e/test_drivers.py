"""Drivers whose figures need care: foreign pids, managed memory, large contexts, MPS and NUMA."""

import pytest
from rig import CONTEXT, GIB, MIB, outcomes, until

QUARTER = ["--gpus", "0.25"]


def start(berth, options, *steps, **how):
    """Return a job once it has taken its steps. It then stays until the gate opens."""
    job = berth.submit(*options, "--", "puppet", *steps, "say=ready", "await=gate", **how)
    until(lambda: "ready" in berth.log(job), f"job {job} to allocate")
    return job


def strangers(berth):
    return berth.json("gpus")[0]["memory_strangers"]


@pytest.mark.parametrize(
    ("machine", "step"),
    [("pids=one", "alloc=5G"), ("pids=host", "alloc=5G"), ("pids=own", "managed=5G")],
)
def test_jobs_are_counted_once_and_real_strangers_still_count(berth, machine, step):
    berth.simulate(f"24G,{machine}")
    for _ in range(4):
        start(berth, QUARTER, step)
    assert strangers(berth) == 0
    berth.fault("stranger=0:1500M")
    assert strangers(berth) == 1500 * MIB
    berth.fault("stranger=0:0")
    assert strangers(berth) == 0


@pytest.mark.parametrize("pids", ["own", "host", "one"])
def test_a_contexts_size_is_remembered(berth, pids):
    first = start(berth.simulate(f"24G,context=1500M,pids={pids}"), ["--gpu-mem", "4G"], "info")
    until(lambda: strangers(berth) == 0 and berth.show(first)["gpu_mem_peak"] == 1500 * MIB)
    berth.open()
    berth("wait", first)
    berth("gpus")
    berth("daemon", "stop")
    later = berth("run", "--gpu-mem", "4G", "--", "puppet", "info", "try=3G").stdout
    assert later == f"free={4 * GIB - 1500 * MIB} total={4 * GIB}\nrefused\n"


@pytest.mark.parametrize(("share", "size"), [("1G", "500M"), ("2G", "1500M")])
def test_a_large_context_that_is_remembered_does_not_cost_a_small_program(berth, share, size):
    first = start(berth.simulate("24G,context=1500M"), ["--gpu-mem", "4G"], "info")
    until(lambda: berth.show(first)["gpu_mem_peak"] == 1500 * MIB)
    berth.fault("context=400M")
    berth("run", "--gpu-mem", share, "--", "puppet", f"alloc={size}")


@pytest.mark.parametrize(
    ("context", "steps"), [("1500M", "managed=2M alloc=23000M"), ("2200M", "alloc=22000M")]
)
def test_an_auto_job_whose_context_cannot_be_inferred_does_not_restart_for_ever(
    berth, context, steps
):
    berth.simulate(f"24G,context={context},pids=host")
    job = berth.finish(berth.submit("--gpu-mem", "auto", "--", "puppet", *steps.split()))
    assert job["reason"] == "gpu-memory" and job["restarts"] <= 3


def test_a_stranger_that_comes_with_a_job_is_not_taken_for_its_context(berth):
    berth.simulate("24G,pids=host")
    job = berth.submit("--gpu-mem", "4G", "--", "puppet", "await=go", "info", "await=gate")
    berth.reach(job, "running")
    berth("daemon", "stop")
    berth("gpus")
    berth.fault("stranger=0:1G")
    berth.open("go")
    until(lambda: berth.log(job))
    assert [strangers(berth), strangers(berth)] == [GIB, GIB]
    assert berth.show(job)["gpu_mem_peak"] == CONTEXT


@pytest.mark.parametrize("hiding", ["pids=host", "pids=one", "unsupported=processes"])
def test_a_lone_auto_job_that_an_unseen_context_leaves_no_room_fails_once(berth, hiding):
    berth.simulate(f"24G,context=1500M,{hiding}")
    job = berth.submit("--gpu-mem", "auto", "--", "puppet", "alloc=23000M")
    assert outcomes(berth.finish(job)) == ["gpu-memory"]


def test_an_exclusive_card_is_shared_only_by_jobs_that_its_mps_server_would_serve(berth):
    berth.simulate("24G,mode=0:exclusive,mps=0")
    (berth.cwd / "control").touch()
    outsider = berth.submit(*QUARTER, "--", "puppet", "info")
    for _ in range(4):
        start(berth, QUARTER, "alloc=5G", env={"CUDA_MPS_PIPE_DIRECTORY": str(berth.cwd)})
    berth.open()
    berth("wait", 2, 3, 4, 5)
    assert "holds 30 MiB" in berth.why(outsider)


def test_freed_pages_of_a_gpu_that_is_a_numa_node_keep_no_job_off(berth):
    berth.simulate("24G,numa=0:20G")
    berth("run", "--", "puppet", "alloc=22G")
    berth.fault("stranger=0:2G")
    assert strangers(berth) == 2 * GIB


@pytest.mark.parametrize(
    ("options", "steps", "outcome"),
    [
        (["--gpu-mem", "4G"], "puppet try=18G alloc=1G exit=1", "exit"),
        (["--gpu-mem", "4G"], "puppet try=18G; puppet alloc=1G exit=1", "exit"),
        (["--gpu-mem", "4G"], "puppet try=18G alloc=1G alloc=18G", "gpu-memory"),
        (["--gpu-mem", "auto"], "puppet try=30G alloc=1G exit=1", "exit"),
        (
            ["--gpu-mem", "4G"],
            "puppet info touch=up await=down alloc=1G &"
            " puppet await=up alloc=18G; touch down; wait; exit 1",
            "gpu-memory",
        ),
    ],
    ids=["survived", "next-program", "refused-again", "auto", "other-rank"],
)
def test_a_refusal_is_blamed_only_if_nothing_got_over_it(berth, options, steps, outcome):
    berth.simulate("1x24G,1x80G")
    berth.reach(berth.submit("--devices", 1, "--", *berth.gate()), "running")
    job = berth.finish(berth.submit(*options, "--", "sh", "-c", steps))
    assert outcomes(job) == [outcome]
    assert ("out of GPU memory" in berth.log(job["id"])) == (outcome == "gpu-memory")


@pytest.mark.parametrize(
    ("options", "env", "fraction"),
    [
        (["--gpu-mem", "8G"], {}, "0.87"),
        (["--gpu-mem", "22G"], {}, "0.95"),
        (["--gpu-mem", "2G"], {}, ""),
        ([], {}, ""),
        (["--gpu-mem", "8G"], {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".5"}, ".5"),
        (["--gpu-mem", "8G"], {"XLA_CLIENT_MEM_FRACTION": ".5"}, ""),
    ],
)
def test_jax_is_told_to_use_most_of_a_share(berth, options, env, fraction):
    show = "echo $XLA_PYTHON_CLIENT_MEM_FRACTION"
    assert berth("run", *options, "--", "sh", "-c", show, env=env).stdout == f"{fraction}\n"
