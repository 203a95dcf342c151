"""Drivers for test_ray.py. Each starts a Ray with two GPUs, and writes result.json.

Run them only in a network namespace: Ray probes cloud metadata addresses as it starts.
"""

import ctypes
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import berth.ray
import ray
from ray import tune

GIB = 1 << 30


class Gpu:
    """The first visible GPU, through the driver."""

    def __init__(self):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name, *arguments):
        if code := getattr(self.cuda, name)(*arguments):
            raise MemoryError(f"{name} failed with CUDA error {code}")

    def memory(self):
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value, total.value

    def allocate(self, size):
        self.call("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))

    def fits(self, size):
        try:
            self.allocate(size)
        except MemoryError:
            return False
        return True


def start(runtime_env):
    ray.init(
        num_cpus=4,
        num_gpus=2,
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=100 << 20,
        runtime_env=runtime_env,
        _temp_dir=f"{os.environ['BERTH_RUNTIME_DIR']}/r",
    )


def outcome(reference):
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        return str(error)


def fit(trainable, gpu, space):
    return tune.Tuner(
        tune.with_resources(trainable, {"gpu": gpu}),
        param_space=space,
        run_config=tune.RunConfig(
            storage_path=os.getcwd(),
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()


def probe():
    gpu = Gpu()
    return {"total": gpu.memory()[1], "5G": gpu.fits(5 * GIB), "2G more": gpu.fits(2 * GIB)}


def tasks():
    start(berth.ray.runtime_env())
    capped = berth.ray.capped

    def stream():
        yield probe()

    def with_child():
        Gpu().allocate(3 * GIB)
        return subprocess.run(["puppet", "try=3G", "try=1G"], capture_output=True).stdout.decode()

    def too_late():
        Gpu()
        return capped(probe)()

    class Actor:
        def __init__(self):
            self.seen = probe()

        def report(self):
            return self.seen

    quarter = ray.remote(num_gpus=0.25)
    actor = quarter(capped(Actor)).remote()
    unguarded = {"env_vars": {"LD_PRELOAD": ""}}
    references = {
        "task": quarter(capped(probe)).remote(),
        "actor": actor.report.remote(),
        "generator": next(quarter(capped(stream)).remote()),
        "child": quarter(capped(with_child)).remote(),
        "whole": ray.remote(num_gpus=1)(capped(probe)).remote(),
        "no gpu": ray.remote(capped(lambda: "ran")).remote(),
        "too late": quarter(too_late).remote(),
        "unguarded": quarter(capped(probe)).options(runtime_env=unguarded).remote(),
    }
    return {name: outcome(each) for name, each in references.items()}


def every_worker():
    class Trainable(tune.Trainable):
        def step(self):
            return probe() | {"done": True}

    start(berth.ray.runtime_env(gpus=0.25))
    return {
        "trainable": fit(berth.ray.capped(Trainable), 0.125, {})[0].metrics["total"],
        "plain": outcome(ray.remote(num_gpus=0.5)(probe).remote()),
        "larger": outcome(ray.remote(num_gpus=0.5)(berth.ray.capped(probe)).remote()),
        "smaller": outcome(ray.remote(num_gpus=0.125)(berth.ray.capped(probe)).remote()),
    }


def greedy_trial(config):
    """Takes what is free as its pool, as TensorFlow does, and needs `gib` of it.

    Real trials outlast the start of the next. So that this holds on any machine, it keeps its pool
    until a later trial has one on the same GPU, or every trial has tried.
    """
    tried = Path(config["folder"], "tried")
    pools = Path(config["folder"], f"pools-{os.environ['CUDA_VISIBLE_DEVICES']}")
    try:
        gpu = Gpu()
        gpu.allocate(max(gpu.memory()[0] - (64 << 20), config["gib"] * GIB))
    finally:
        tally(tried)
    place = tally(pools)
    while pools.stat().st_size == place and tried.stat().st_size < config["trials"]:
        time.sleep(0.05)


def tally(path):
    """Add a mark to a file, and return its number."""
    with path.open("ab", buffering=0) as file:
        file.write(b".")
        return file.tell()


def tuner(mode, *sizes):
    start(berth.ray.runtime_env() if mode == "capped" else None)
    trainable = berth.ray.capped(greedy_trial) if mode == "capped" else greedy_trial
    space = {"gib": tune.grid_search([*map(int, sizes)]), "trials": len(sizes)}
    results = fit(trainable, 0.5, space | {"folder": os.getcwd()})
    return [{"gib": each.config["gib"], "error": str(each.error or "")} for each in results]


if __name__ == "__main__":
    result = globals()[sys.argv[1]](*sys.argv[2:])
    ray.shutdown()
    Path("result.json").write_text(json.dumps(result))
