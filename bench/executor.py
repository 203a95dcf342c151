"""Compares berth.Executor with ProcessPoolExecutor, Dask and Ray, each with two workers.

    BERTH_BUILD=build python bench/executor.py [--rounds N] [--without-peers]

berth's GPUs are simulated. The benchmark runs in a network namespace of its own, which has only
loopback, so that Ray and Dask can contact nothing. That needs `unshare` and `ip`.
"""

import argparse
import logging
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy
from harness import check_target, isolate_network, medians, private_berth, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import berth

WORKERS = 2
ARRAY = numpy.random.default_rng(0).random(12_500_000)


def echo(value):
    return value


class Engine(NamedTuple):
    name: str
    submit: Callable
    gather: Callable
    count: int  # This many tasks take about half a second.

    def rate(self):
        return self.count / timed(lambda: self.gather([self.submit(n) for n in range(self.count)]))

    def round_trip_ms(self):
        trips = (timed(lambda: self.gather([self.submit(0)])) for _ in range(self.count // 20))
        return statistics.median(trips) * 1000

    def array_ms(self):
        def move():
            (result,) = self.gather([self.submit(ARRAY)])
            assert result[0] == ARRAY[0] and result[-1] == ARRAY[-1]

        ARRAY[0] += 1  # A changed array cannot be served from a cache.
        return timed(move) * 1000


def engine(name, executor, count):
    return Engine(name, partial(executor.submit, echo), lambda fs: [f.result() for f in fs], count)


def compare(measure, ours, theirs, rounds):
    """Return the ratio of berth's median to the other engine's, after a round to warm up."""
    cases = {each.name: partial(measure, each) for each in (ours, theirs)}
    medians(cases, 1)
    figures = medians(cases, rounds)
    print(f"{measure.__name__}:", "; ".join(f"{name} {x:,.3f}" for name, x in figures.items()))
    return figures[ours.name] / figures[theirs.name]


def compare_with_process_pool(ours, rounds):
    with ProcessPoolExecutor(WORKERS) as executor:
        pool = engine("ProcessPoolExecutor", executor, 4000)
        check_target("no-op tasks", compare(Engine.rate, ours, pool, rounds), least=5)
        check_target("round trip", compare(Engine.round_trip_ms, ours, pool, rounds), most=1)


def compare_with_dask(ours, rounds):
    """The tasks ask for a GPU resource, because Dask is faster that way."""
    import distributed

    gpu = {"GPU": 1}
    with (
        distributed.LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            resources=gpu,
            silence_logs=logging.ERROR,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        submit = partial(client.submit, echo, pure=False, resources=gpu)
        dask = Engine("Dask", submit, client.gather, 1000)
        check_target("no-op tasks", compare(Engine.rate, ours, dask, rounds), least=25)


def compare_with_ray(ours, rounds):
    # With this file, Ray does not ask cloud metadata servers where it is.
    (Path.home() / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.update(
        RAY_TMPDIR=os.environ["BERTH_RUNTIME_DIR"],
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )
    import ray

    quiet = {"include_dashboard": False, "log_to_driver": False, "logging_level": logging.ERROR}
    with ray.init(num_cpus=WORKERS, num_gpus=1, **quiet):
        reused = Engine("Ray", ray.remote(num_gpus=0.5, max_calls=0)(echo).remote, ray.get, 1000)
        check_target("no-op tasks", compare(Engine.rate, ours, reused, rounds), least=25)
        check_target("100 MB in and out", compare(Engine.array_ms, ours, reused, rounds), most=0.5)

        default = Engine("Ray's default", ray.remote(num_gpus=0.5)(echo).remote, ray.get, 6)
        with berth.Executor(WORKERS, gpus=0.5, fresh=True, idle_timeout=3600) as executor:
            fresh = engine("berth, fresh", executor, 200)
            check_target("a process a task", compare(Engine.rate, fresh, default, rounds), least=50)


def show_balance(executor):
    lengths = [0] * 500 + [0.8, 0.4, 0.2, *[0.1] * 6]
    seconds = timed(lambda: list(executor.map(time.sleep, lengths)))
    print(f"uneven tasks behind quick ones: {seconds:.2f} s; ideally {sum(lengths) / WORKERS:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--without-peers", action="store_true", help="leave out Dask and Ray")
    args = parser.parse_args()
    isolate_network()
    with private_berth("2x24G") as rig:
        os.environ.update(rig.env)
        with berth.Executor(WORKERS, gpus=0.5, devices=0, idle_timeout=3600) as executor:
            ours = engine("berth", executor, 20_000)
            compare_with_process_pool(ours, args.rounds)
            show_balance(executor)
            if not args.without_peers:
                compare_with_dask(ours, args.rounds)
                compare_with_ray(ours, args.rounds)


if __name__ == "__main__":
    main()
