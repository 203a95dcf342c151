"""Compares the rate of no-op tasks on berth's LocalCUDACluster and on Dask's LocalCluster.

    pip install distributed
    BERTH_BUILD=build python bench/dask_rate.py [--rounds N]

Each cluster has two workers of one thread, and berth's GPUs are simulated. The benchmark runs in a
network namespace that has only loopback, which needs `unshare` and `ip`.
"""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from distributed import Client, LocalCluster
from harness import check_target, isolate_network, medians, private_berth, timed, until

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from berth.dask import LocalCUDACluster

TASKS = 500
SHAPE = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}


def rate(client):
    seconds = timed(lambda: client.gather(client.map(abs, range(TASKS), pure=False)))
    # Wait for the scheduler to forget the tasks, or that would slow the next measurement.
    until(lambda: not client.cluster.scheduler.tasks)
    return TASKS / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    isolate_network()
    with private_berth("2x24G") as rig:
        os.environ.update(rig.env)
        with (
            LocalCluster(**SHAPE) as plain,
            LocalCUDACluster(**SHAPE) as leased,
            Client(plain) as to_plain,
            Client(leased) as to_leased,
        ):
            cases = {"Dask": partial(rate, to_plain), "berth": partial(rate, to_leased)}
            medians(cases, 1)
            rates = medians(cases, rounds)
    for name, value in rates.items():
        print(f"{name:<6} {value:6.0f} tasks/s")
    check_target("no-op tasks, against plain Dask", rates["berth"] / rates["Dask"], least=0.9)


if __name__ == "__main__":
    main()
