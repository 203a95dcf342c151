"""Mixes leaky tasks with other work for a while: python dask_stress.py SECONDS [GPUS_A_WORKER]."""

import collections
import itertools
import random
import sys
import time
import uuid

import berth
import dask.array
import numpy
import tasks
from berth.dask import LocalCUDACluster
from dask_leak_scenarios import GPU, QUIET, Record, in_context, leak
from distributed import Client, as_completed, get_worker
from rig import GIB, MIB

IN_FLIGHT = 12


def counted(name, action, *arguments):
    """Run an action, and note that it ran. A task that runs twice has lost its result."""
    with open("runs", "a") as runs:
        print(name, file=runs)
    return action(*arguments)


def load(seed):
    time.sleep(seed % 5 / 10)
    return Record(), numpy.full(2 * MIB, seed)


def train(loaded, size):
    leak(size)
    return int(loaded[1].mean())


def leak_at(size):
    leak(size)
    return get_worker().address


def work(client, addresses, size):
    """Yield futures without end, each with its right result."""

    def submit(*call, **options):
        return client.submit(counted, uuid.uuid4().hex, *call, **options)

    for seed in itertools.count():
        yield submit(train, submit(load, seed), size, **GPU), seed
        address = random.choice(addresses)
        yield submit(leak_at, size, workers=[address], **GPU), address
        yield submit(lambda: bool(in_context(tasks.leave_in_cycle, size)), **GPU), True
        yield submit(abs, client.scatter([-seed], hash=False)[0]), seed
        rows = dask.array.full((400, 400), seed, chunks=(100, 400))
        columns = rows.rechunk((400, 100), method=("tasks", "p2p")[seed % 2])
        yield client.compute((columns + columns.T).mean()), 2 * seed


def main(seconds, gpus=1):
    options = {"gpus": gpus, "threads_per_worker": 3}
    with LocalCUDACluster(**options, **QUIET) as cluster, Client(cluster) as client:
        addresses = list(cluster.scheduler.workers)
        source = work(client, addresses, int(15 * GIB * gpus))
        expected = dict(itertools.islice(source, IN_FLIGHT))
        end, finished = time.monotonic() + seconds, as_completed(expected)
        for future in finished:
            assert future.result() == expected.pop(future)
            if time.monotonic() < end:
                following, result = next(source)
                expected[following] = result
                finished.add(following)
        with open("runs") as file:
            runs = collections.Counter(file)
        assert set(runs.values()) == {1}
        assert [job.state for job in berth.Client().jobs()] == ["running"] * len(addresses)
        print(len(runs), "tasks")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
