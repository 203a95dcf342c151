"""How many Dask workers `berth worker` starts. Counting them needs no Dask."""

import os

import pytest
from rig import until

COUNT = ("berth", "worker", "--dry-run", "--json")


def count(berth, *options, inside=(), **given):
    text = berth.run(*inside, *COUNT, *options, **given).stdout
    return int(text.removeprefix('{"workers":').removesuffix("}\n"))


@pytest.mark.parametrize(
    ("machine", "options", "workers"),
    [
        ("4x24G", [], 4),
        ("4x24G", ["--gpu-mem", "4G"], 20),
        ("5x24G", ["--gpus", 2], 2),
        ("2x24G", ["--gpus", "1/3"], 6),
        ("2x24G", ["--gpus", 0.3], 6),
        ("1x24G,1x80G", ["--gpu-mem", "10G"], 9),
        ("1x24G,1x80G", ["--gpu-mem", "30G"], 2),
        ("4x24G", ["--gpus", 2, "--gpu-mem", "10G"], 4),
        ("4x24G", ["--devices", "1,3", "--gpu-mem", "4G"], 10),
    ],
)
def test_an_idle_machine(berth, machine, options, workers):
    assert count(berth.simulate(machine), *options) == workers


def test_only_the_callers_gpus_count_and_cores_do_not(berth):
    assert "the GPUs hold 5 workers" in berth(*COUNT[1:3], "--gpu-mem=4G", "--devices=1").stdout
    assert count(berth, env={"CUDA_VISIBLE_DEVICES": "0,2"}) == 2
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    assert count(berth, "--gpus", 0.25, inside=one_core) == 16


def test_a_gpu_that_is_busy_for_now_counts_because_its_workers_will_wait(berth):
    berth.start_job("--devices", 0)
    berth("pause", 1)
    berth.fault("stranger=2:20G")
    until(lambda: berth.json("gpus")[2]["memory_strangers"])
    assert count(berth) == 4
    assert count(berth, "--gpu-mem", "4G") == 20


def test_a_gpu_that_admits_one_process_holds_one_worker(berth):
    assert count(berth.simulate("2x24G,mode=0:exclusive"), "--gpus", 0.25) == 1 + 4


def test_workers_inside_a_job_divide_its_lease(berth):
    assert count(berth, "--gpu-mem", "4G", inside=["berth", "run", "--gpu-mem", "9G", "--"]) == 2
    assert count(berth, "--gpu-mem", "4G", inside=["berth", "run", "--gpus", 2, "--"]) == 10
    assert count(berth, "--gpus", 0.5, inside=["berth", "run", "--gpus", 0.25, "--"]) == 2
    assert count(berth, inside=["berth", "run", "--gpus", 3, "--"]) == 3
