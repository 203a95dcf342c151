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
from hardware_rig import GIB, IN_SHARE, MIB, NO_IDLE_GPU, SIMULATED, UNGUARDED, Berth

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


def step_milliseconds(berth, options, batch_size, milliseconds):
    job = berth.start(options, "training.timed", batch_size, milliseconds, 1)
    job.report()
    speed = job.report().steps_per_second
    job.finish()
    return round(1000 / speed, 3)


def overhead(berth, gpu, quick):
    """A training step with no guard and in a share. The two take turns, so that drift cancels."""
    need_torch(berth, gpu)
    rounds, milliseconds = (1, 200) if quick else (3, 3000)
    for allocator, variables in list(ALLOCATORS.items())[: 1 if quick else None]:
        times = {UNGUARDED: [], IN_SHARE: []}
        for turn in range(rounds):
            for lease in reversed(times) if turn % 2 else times:
                options = [*lease, *settings(variables)]
                times[lease].append(step_milliseconds(berth, options, 64, milliseconds))
        ratio = statistics.median(times[IN_SHARE]) / statistics.median(times[UNGUARDED])
        yield {
            "allocator": allocator,
            "step_ms_unguarded": times[UNGUARDED],
            "step_ms_in_share": times[IN_SHARE],
            "cost_percent": round(100 * (ratio - 1), 1),
        }


def most_at_once(trials):
    spans = [(it["started"], it["ended"]) for trial in trials for it in trial["history"]]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def sweep(berth, gpu, quick):
    """The example's sweep on one card: with the whole card for each trial, and then under auto."""
    need_torch(berth, gpu)
    # A trial should train for a while on any card, or the sweep would time only Python's start.
    steps = 2 if quick else max(round(6000 / step_milliseconds(berth, [], 128, 1000)), 5)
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
