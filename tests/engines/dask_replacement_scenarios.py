"""Programs that watch what a cluster sees while its workers are replaced."""

import os
import socket
import sys
import time
from pathlib import Path

import berth
import dask
import numpy
import pytest
import tasks
from berth.dask import LocalCUDACluster
from dask.utils import parse_timedelta
from dask_leak_scenarios import GPU, QUIET, in_context, leak
from distributed import Client, Scheduler, SpecCluster, get_worker, wait
from rig import GIB, MIB, until

LOST_WORKER_TIMEOUT = "distributed.deploy.lost-worker-timeout"

# Once the file `stall` exists, a worker starts only when it has gone again.
STALL = """\
import os, time
if os.path.exists("stall"):
    open(f"stalled-{os.getpid()}", "w").close()
    while os.path.exists("stall"):
        time.sleep(0.01)
"""


def leases():
    return [job.state for job in berth.Client().jobs()]


def stall_successors(client, count=1, **where):
    """Leak, and return the leaky tasks once that many new workers are stalled."""
    Path("stall").touch()
    leaky = [client.submit(leak, **where, **GPU) for _ in range(count)]
    until(lambda: len(stalled()) == count, "the successors")
    return leaky


def stalled():
    return [int(path.name.partition("-")[2]) for path in Path().glob("stalled-*")]


def outlast(seconds):
    """Dask's timers give no sign when they fire and do nothing, so only time can tell."""
    time.sleep(seconds + 1)


def replacements_outlast_dasks_timeouts():
    """The last replacement spans the timers of the ones before it, and its own."""
    timeout = parse_timedelta(dask.config.get(LOST_WORKER_TIMEOUT))
    options = {"preload": [STALL], "death_timeout": timeout}
    with LocalCUDACluster(**options, **QUIET) as cluster, Client(cluster) as client:
        pids = [client.submit(leak, **GPU).result()]
        end = time.monotonic() + timeout + 1
        while time.monotonic() < end:
            pids.append(client.submit(leak, **GPU).result())
        client.submit(abs, 0, **GPU).result()
        [leaky] = stall_successors(client)
        outlast(timeout)
        Path("stall").unlink()
        pids += [client.submit(leak, **GPU).result(), leaky.result()]
        assert len(set(pids)) == len(pids) > 3
        assert leases() == ["running"]


def box(scheduler=None, **options):
    """Return a cluster of another kind than berth's, whose manager knows its worker by name."""
    scheduler = {"host": "127.0.0.1", **QUIET, **(scheduler or {})}
    machine = {"cls": "berth.dask.CUDAWorker", "options": {"preload": [STALL], **options}}
    return SpecCluster({"box": machine}, {"cls": Scheduler, "options": scheduler})


def any_cluster_keeps_the_worker_until_it_is_lost():
    dask.config.set({LOST_WORKER_TIMEOUT: "1ms"})
    with box() as cluster, Client(cluster) as client:
        stall_successors(client)
        outlast(0)
        assert list(cluster.workers) == ["box"]
        Path("stall").unlink()
        client.submit(abs, 0, **GPU).result()

        next(Path().glob("stalled-*")).unlink()
        stall_successors(client)
        berth.Client().cancel(berth.Client().jobs()[0].id)
        until(lambda: not cluster.workers, "the manager to learn of the loss")


def a_scheduler_may_refuse_the_plugin():
    refusing = {"blocked_handlers": ["register_scheduler_plugin"]}
    with box(refusing) as cluster, Client(cluster) as client:
        first = client.submit(leak, **GPU)
        assert client.submit(lambda pid: pid != leak(), first, **GPU).result()


def a_successor_ends_with_the_scheduler():
    dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with box() as cluster, Client(cluster) as client:
        stall_successors(client)
        cluster.sync(cluster.scheduler.close)
        until(lambda: "running" not in leases(), "the lease to be given back")
        os._exit(0)  # Dask would wait to tell the scheduler to close.


def where():
    return get_worker().address, os.getpid()


def pinned_tasks_follow_their_worker():
    with LocalCUDACluster(preload=[STALL], **QUIET) as cluster, Client(cluster) as client:
        address, pid = client.submit(where, workers=[0]).result()
        stall_successors(client, workers=[address])
        pinned = [client.submit(where, workers=[pin], pure=False) for pin in (address, 0)]
        until(lambda: len(cluster.scheduler.unrunnable) == 2, "the tasks to wait")
        Path("stall").unlink()
        assert client.gather(pinned) == [(address, *stalled())] * 2
        assert stalled() != [pid]


def holders(client):
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return {address: info for address, info in workers.items() if not info["nanny"]}


def port(address):
    return int(address.rpartition(":")[2])


class Marked:
    """Leaves a file for each process that unpickles it."""

    def __init__(self, array, is_copy=False):
        self.array = array
        if is_copy:
            Path(f"unpickled-{os.getpid()}").touch()

    def __reduce__(self):
        return Marked, (self.array, True)


async def pid_of_coroutine():
    return os.getpid()


def the_holder_keeps_to_the_workers_limits():
    folder = Path("scratch").resolve()
    options = {"worker_port": "9000:9100", "local_directory": str(folder), "memory_limit": "1GiB"}
    dask.config.set({"distributed.worker.memory.target": 0.03})
    with box(**options) as cluster, Client(cluster) as client:
        results = client.map(lambda n: Marked(numpy.full(16 * MIB, n, "u1")), range(6))
        wait(results)
        stall_successors(client)

        [(address, holder)] = holders(client).items()
        assert (port(address), holder["memory_limit"]) == (9001, GIB)
        store = Path(holder["local_directory"])
        assert store.is_relative_to(folder)
        assert sum(file.stat().st_size for file in store.glob("storage/*")) > 64 * MIB

        scattered = client.scatter(Marked(numpy.full(1, 6, "u1")))
        coroutine = client.submit(pid_of_coroutine)
        assert client.run(in_context, tasks.leak, GIB) == {address: None}
        Path("stall").unlink()
        until(lambda: not holders(client), "the holder to leave")
        means = client.map(lambda result: result.array.mean(), [*results, scattered])
        assert client.gather(means) == list(range(7))
        assert [coroutine.result()] == stalled()
        nanny = client.run(os.getpid, nanny=True).popitem()[1]
        assert not Path(f"unpickled-{nanny}").exists()
        assert Path(f"unpickled-{stalled()[0]}").exists()


def no_holder_takes_an_absent_workers_port():
    # Python imports this module as it starts, so a successor stalls before it listens.
    Path("sitecustomize.py").write_text(STALL)
    sys.path.insert(0, os.getcwd())
    with LocalCUDACluster(worker_port="9000:9001", **QUIET) as cluster, Client(cluster) as client:
        addresses = sorted(cluster.scheduler.workers)
        kept = stall_successors(client, workers=addresses[:1])
        kept.append(client.submit(leak, workers=addresses[1:], **GPU))
        until(lambda: len(stalled()) == 2, "both successors")
        assert [port(address) in (9000, 9001) for address in holders(client)] == [False]
        with socket.socket() as other, pytest.raises(OSError, match="in use"):
            other.bind(("127.0.0.1", 9000))
        Path("stall").unlink()
        until(lambda: sorted(cluster.scheduler.workers) == addresses, "the same addresses")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
