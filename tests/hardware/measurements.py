"""python measurements.py NAME FILE [quick]: measures one thing that only hardware can tell.

Each measurement yields rows. They are added to the file as lines of JSON as they come, so one that
is cut short keeps what it has. It exits as pytest does if it has nothing to run on.
"""

import contextlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

import suspension
from hardware_rig import (
    GIB,
    IN_SHARE,
    MIB,
    NO_IDLE_GPU,
    SHARE,
    SIMULATED,
    UNGUARDED,
    Berth,
    command,
)

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_torch.py"
NOTHING_RAN = 5

ALLOCATORS = {
    "native": {},
    "cudaMallocAsync": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "no cache": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},  # every tensor passes through the guard
}


class CannotRunError(Exception):
    pass


def need_torch(berth, gpu):
    if not EXAMPLE.exists():
        raise CannotRunError(f"{EXAMPLE.name} is missing; run this from the kit or the checkout")
    if obstacle := berth.obstacle_to("torch", gpu):
        raise CannotRunError(obstacle)


def settings(variables):
    return [f"--env={name}={value}" for name, value in variables.items()]


def context(berth, gpu, quick):
    """What a process costs on the card beyond its data, with no guard."""
    cases = [
        (None, "driver.context", 1, {}),
        ("torch", "training.context", 2, {}),
        ("torch", "training.context", 2, {"CUDA_MODULE_LOADING": "EAGER"}),
        ("jax", "with_jax.context", 1, {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}),
        ("cupy", "with_cupy.context", 1, {}),
    ]
    for framework, name, stages, variables in cases[:2] if quick else cases:
        if framework and (obstacle := berth.obstacle_to(framework, gpu)):
            yield {"program": framework, "skipped": obstacle}
            continue
        before = berth.await_idle(gpu)
        job = berth.start([*UNGUARDED, *settings(variables)], name)
        for _ in range(stages):
            report = job.report()
            yield {
                "program": framework or "driver API",
                **variables,
                "stage": report.stage,
                "context_mib": (berth.used_on(gpu) - before - report.data) // MIB,
                "seconds": round(report.seconds, 2),
            }
        job.finish()


def time_pair(berth, variables, turns, milliseconds):
    """Two processes, one with no guard, train in turn. Yields their steps' times for each turn."""
    lease = ["berth", "run", *IN_SHARE, *settings(variables), "--"]
    training = command("training.timed", 64, milliseconds, turns)
    bare = berth.spawn([*lease, "env", "-u", "LD_PRELOAD", *training], berth.env)
    guarded = berth.spawn([*lease, *training], berth.env)
    assert bare.report().total > guarded.report().total == SHARE
    for _ in range(turns):
        yield [1000 / job.report().steps_per_second for job in (bare, guarded)]
    bare.finish()
    guarded.finish()


def overhead(berth, gpu, quick):
    """A training step with no guard and in a share. Short turns keep drift out of the ratio."""
    need_torch(berth, gpu)
    pairs, turns, milliseconds = (1, 2, 100) if quick else (3, 20, 250)
    for allocator, variables in list(ALLOCATORS.items())[: 1 if quick else None]:
        times = [
            it for _ in range(pairs) for it in time_pair(berth, variables, turns, milliseconds)
        ]
        costs = [100 * (guarded / bare - 1) for bare, guarded in times]
        low, median, high = (round(it, 1) for it in statistics.quantiles(costs))
        yield {
            "allocator": allocator,
            "step_ms_unguarded": round(statistics.median(bare for bare, _ in times), 3),
            "step_ms_in_share": round(statistics.median(guarded for _, guarded in times), 3),
            "cost_percent": median,
            "cost_quartiles": [low, high],
        }


def steps_in(berth, seconds):
    job = berth.start([], "training.timed", 128, 1000, 1)
    job.report()
    steps = round(seconds * job.report().steps_per_second)
    job.finish()
    return max(steps, 1)


def most_at_once(trials):
    spans = [(it["started"], it["ended"]) for trial in trials for it in trial["history"]]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def sweep(berth, gpu, quick):
    """The example's sweep on one card: with the whole card for each trial, and then under auto."""
    need_torch(berth, gpu)
    # A trial should train for a while on any card, or the sweep would time only Python's start.
    steps = 2 if quick else steps_in(berth, seconds=6)
    params = ["batch-size=64,128", "seed=0" if quick else "seed=0,1,2,3"]
    script = [sys.executable, EXAMPLE, "--steps", steps]
    durations = {}
    for lease, options in {"a GPU a trial": [], "auto": ["--gpu-mem", "auto"]}.items():
        berth.await_idle(gpu)
        started = time.monotonic()
        batch = berth("sweep", "--detach", *options, *params, "--", *script).strip()
        while berth.json("show", batch)["ended"] is None:
            time.sleep(0.1)
        durations[lease] = time.monotonic() - started
        trials = berth.json("ls", "--all", batch)
        yield {
            "lease": lease,
            "trials": len(trials),
            "steps": steps,
            "seconds": round(durations[lease], 1),
            "speed_up": round(durations["a GPU a trial"] / durations[lease], 2),
            "most_at_once": most_at_once(trials),
            "restarts": sum(trial["restarts"] for trial in trials),
            "peaks_mib": [trial["gpu_mem_peak"] // MIB for trial in trials],
            "val_acc": [trial["metrics"].get("val_acc") for trial in trials],
        }
        for trial in trials:
            assert trial["state"] == "done", berth("logs", trial["id"])


def packing(berth, gpu, quick):
    """The combined speed of trials that train at once. Those that sit out hold only memory."""
    need_torch(berth, gpu)
    counts, milliseconds = (1, 2, 4), 300 if quick else 8000
    large = 256 if gpu.memory_free >= 14 * GIB else 64
    for batch_size in (16,) if quick else (16, large):
        berth.await_idle(gpu)
        turns = [sum(count > place for count in counts) for place in range(max(counts))]
        jobs = [
            berth.start(["--gpus", "1/4"], "training.timed", batch_size, milliseconds, times)
            for times in turns
        ]
        for job in jobs:
            job.report()
        speeds = {}
        for count in counts:
            for job in jobs[:count]:
                job.resume()
            time.sleep(milliseconds / 2000)
            card = next(it for it in berth.json("gpus") if it["uuid"] == gpu.uuid)
            speeds[count] = sum(job.report().steps_per_second for job in jobs[:count])
            yield {
                "batch_size": batch_size,
                "trials": count,
                "steps_per_second": round(speeds[count], 1),
                "speed_up": round(speeds[count] / speeds[1], 2),
                "utilization": card["utilization"],
            }
        for job in jobs:
            job.finish()


MEASUREMENTS = {
    "context": context,
    "overhead": overhead,
    "sweep": sweep,
    "packing": packing,
    "suspend": suspension.measure,
}


def main(name, path, quick=False):
    with contextlib.closing(Berth()) as berth, open(path, "w") as rows:
        try:
            gpu = next(iter(berth.idle_gpus()), None)
            if not gpu:
                raise CannotRunError(NO_IDLE_GPU)
            berth.env["CUDA_VISIBLE_DEVICES"] = gpu.uuid
            setting = {
                "simulated": SIMULATED,
                "gpu": gpu.name,
                "cores": len(os.sched_getaffinity(0)),
            }
            for row in MEASUREMENTS[name](berth, gpu, bool(quick)):
                print(json.dumps(row | setting), file=rows, flush=True)
        except CannotRunError as obstacle:
            print(obstacle)
            return NOTHING_RAN
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
