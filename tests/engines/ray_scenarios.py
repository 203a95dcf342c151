"""Drivers for test_ray.py. Each starts a Ray of its own, and writes result.json.

Run them only in a network namespace: Ray probes cloud metadata addresses as it starts.
"""

import atexit
import ctypes
import json
import logging.handlers
import os
import signal
import subprocess
import sys
import time
from concurrent import futures
from pathlib import Path

import berth.ray
import ray
from ray import train, tune

GIB = 1 << 30
HERE = Path.cwd()  # Tune runs each trial in a folder of its own.

# Older releases of Ray have these classes only in ray.train.
configs = tune if hasattr(tune, "RunConfig") else train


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


def start(runtime_env, gpus=2):
    ray.init(
        num_cpus=4,
        num_gpus=gpus,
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
        run_config=configs.RunConfig(
            storage_path=os.getcwd(),
            verbose=0,
            checkpoint_config=configs.CheckpointConfig(checkpoint_at_end=False),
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


def await_file(name):
    while not (HERE / name).exists():
        time.sleep(0.01)


def take_all():
    """Allocate all the free memory, and return how much that was."""
    gpu = Gpu()
    free = gpu.memory()[0]
    gpu.allocate(free)
    return free


def linger(gate):
    """Take the share, and keep it after Ray has given it away, until a file exists."""
    atexit.register(await_file, gate)
    return take_all()


class Holder:
    def take(self):
        return take_all()

    def linger(self, gate):
        return linger(gate)

    def ready(self):
        pass

    def leave(self):
        ray.actor.exit_actor()


def task(fraction, function, *arguments):
    return ray.remote(num_gpus=fraction)(berth.ray.capped(function)).remote(*arguments)


def holder(fraction):
    actor = ray.remote(num_gpus=fraction)(berth.ray.capped(Holder)).remote()
    ray.get(actor.ready.remote())
    return actor


def announced(name, function):
    """Return capped work that creates a file just before berth decides whether it must wait."""
    work = berth.ray.capped(function)

    def announce(config=None):  # Tune passes one.
        (HERE / name).touch()
        return work()

    return announce


def successor(fraction, name, function=take_all):
    """Start a task, and return once it has had time to run if nothing holds it back."""
    reference = ray.remote(num_gpus=fraction)(announced(name, function)).remote()
    await_file(name)
    ray.wait([reference], timeout=0.3)
    return reference


def succeed(fraction, gate):
    reference = successor(fraction, f"after {gate}")
    (HERE / gate).touch()
    return outcome(reference)


def fault(*settings):
    folder = Path(os.environ["BERTH_SIM_DIR"])
    (folder / "next").write_text("\n".join(settings))
    (folder / "next").rename(folder / "faults")


def two_successors():
    """One half comes free, which is enough for only one of them."""

    def begin():
        tally(HERE / "begun")
        await_file("second")
        return take_all()

    for gate in ("first", "second"):
        ray.get(task(0.5, linger, gate))
    references = [successor(0.5, name, begin) for name in ("one", "other")]
    (HERE / "first").touch()
    await_file("begun")
    ray.wait(references, timeout=0.3)
    begun = (HERE / "begun").stat().st_size
    (HERE / "second").touch()
    return {"begun": begun, "found": [*map(outcome, references)]}


def trial_after_task():
    ray.get(task(0.5, linger, "trial"))
    trainable = announced("after trial", lambda: {"free": take_all()})
    with futures.ThreadPoolExecutor() as threads:
        results = threads.submit(fit, trainable, 0.5, {})
        await_file("after trial")
        futures.wait([results], timeout=0.3)
        (HERE / "trial").touch()
        [trial] = results.result()
    return str(trial.error or "") or trial.metrics["free"]


def handovers():
    """Each kind of work follows a process that still holds the memory. Returns what each found."""

    def take_and_stay():
        free = take_all()
        await_file("task")
        return free

    start(berth.ray.runtime_env(), gpus=1)
    ray.get(task(1, linger, "whole"))
    seen = {"whole": succeed(1, "whole"), "two": two_successors()}

    # The neighbour's half is free at first, but it is not the successor's to take.
    neighbour = holder(0.5)
    ray.get(task(0.5, linger, "task"))
    reference = successor(0.5, "after task", take_and_stay)
    seen["neighbour"] = outcome(neighbour.take.remote())
    (HERE / "task").touch()
    seen["task"] = outcome(reference)

    actor = holder(0.5)
    ray.get(actor.linger.remote("actor"))
    actor.leave.remote()
    seen["actor"] = succeed(0.5, "actor")
    seen["trial"] = trial_after_task()
    return seen


def slow_exit():
    def exit_slowly():
        atexit.register(time.sleep, 15)
        take_all()

    start(berth.ray.runtime_env(), gpus=1)
    neighbour = holder(0.5)
    ray.get(neighbour.take.remote())
    ray.get(task(0.5, exit_slowly))
    return outcome(task(0.5, take_all))


def watched(function):
    """Run capped work with a short limit on waiting, and report what berth did before it began."""
    berth.ray._claims._WAIT_SECONDS = 2
    log = logging.handlers.BufferingHandler(10)
    logging.getLogger("berth").addHandler(log)
    began = time.monotonic()

    def work():
        waited = time.monotonic() - began >= 2
        return {"waited": waited, "cuda": berth._memory.cuda_started(), "result": function()}

    return berth.ray.capped(work)() | {"said": [each.getMessage() for each in log.buffer]}


def waits():
    start(berth.ray.runtime_env(), gpus=1)

    def watch():
        return ray.get(ray.remote(num_gpus=0.5)(watched).remote(lambda: None))

    def keep():
        Gpu().fits(8 * GIB)
        return os.getpid()

    def reusable(fraction):
        """Return a call that always runs in one worker, as no other has its environment."""
        own = {"env_vars": {"FRACTION": str(fraction)}}
        remote = ray.remote(num_gpus=fraction, max_calls=0, runtime_env=own)(watched)
        return lambda: ray.get(remote.remote(keep))

    neighbour = holder(0.5)
    ray.get(neighbour.take.remote())
    seen = {"neighbour": watch()}
    for name, faults in {
        "display": ["stranger=0:500M"],
        "no report": ["stranger=0:8G", "unsupported=memory+memory2"],
        "stranger": ["stranger=0:8G"],
        "same stranger": ["stranger=0:8G"],
        "gone": [],
        "old driver": ["stranger=0:8G", "unsupported=memory2"],
    }.items():
        fault(*faults)
        seen[name] = watch()
    fault()

    half = reusable(0.5)
    pid = half()["result"]
    seen["reused half"] = half()
    fault("stranger=0:3G")
    seen["reused, crowded"] = half()
    assert seen["reused half"]["result"] == seen["reused, crowded"]["result"] == pid
    fault()

    os.kill(pid, signal.SIGKILL)
    ray.kill(neighbour)
    whole = reusable(1)
    pid = whole()["result"]
    seen["reused whole"] = whole()
    assert seen["reused whole"]["result"] == pid
    return seen


if __name__ == "__main__":
    result = globals()[sys.argv[1]](*sys.argv[2:])
    ray.shutdown()
    Path("result.json").write_text(json.dumps(result))
