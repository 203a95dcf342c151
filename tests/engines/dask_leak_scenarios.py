"""Programs whose leaks coincide with other work. Files and events force each coincidence."""

import asyncio
import os
import sys
import threading
from pathlib import Path

import tasks
from berth.dask import LocalCUDACluster
from distributed import Client, WorkerPlugin, get_worker, wait, worker_client
from rig import GIB, until

QUIET = {"dashboard_address": "127.0.0.1:0"}
GPU = {"resources": {"GPU": 1}, "pure": False}
LARGE = 15 * GIB  # Two of these do not fit on a GPU.


def in_context(action, *arguments):
    """Run an action of `tasks` in any thread. Each thread must make the CUDA context current."""
    tasks.cuda.cache_clear()
    return action(*arguments)


def leak(size=LARGE):
    return in_context(tasks.leak, size)


def leak_and_block(name, gate):
    leak()
    return tasks.block(name, gate)


def await_start(name):
    until(Path(name).exists, f"{name} to start")


def await_state(client, future, *wanted, **where):
    def state(key, dask_worker):
        return getattr(dask_worker.state.tasks.get(key), "state", None)

    until(lambda: {*wanted} & {*client.run(state, future.key, **where).values()}, wanted)


def await_dispatch(client, future, **where):
    """Wait until a worker has given the task a thread."""
    await_state(client, future, "executing", "memory", "error", **where)


class Array(tasks.Tensor):
    """It is made on the GPU wherever it is unpickled. Pickling it may wait for a file."""

    def __init__(self, size, gate=None):
        in_context(super().__init__, size)
        self.size, self.gate = size, gate

    def __reduce__(self):
        if self.gate:
            tasks.block("pickling", self.gate)
        return type(self), (self.size,)


class Record:
    """A result of the user's own class, which lies on the host."""

    def __init__(self):
        self.pid = os.getpid()


def a_leak_during_a_transfer():
    with LocalCUDACluster(**QUIET) as cluster, Client(cluster) as client:
        slow = client.submit(Array, GIB, "pickled", workers=[1])
        wait(slow)
        first = client.submit(leak_and_block, "leaking", "leaked", workers=[0], **GPU)
        await_start("leaking")
        user = client.submit(bool, slow, workers=[0])
        await_start("pickling")
        Path("leaked").touch()
        wait(first)
        later = [client.submit(leak, workers=[0], **GPU) for _ in range(2)]
        await_dispatch(client, later[0], workers=[cluster.scheduler.aliases[0]])
        Path("pickled").touch()
        assert len(set(client.gather([first, *later]))) == 3
        assert user.result()


class SlowToUnpickle(tasks.Tensor):
    def __init__(self, is_copy=False):
        in_context(super().__init__, GIB)
        if is_copy:
            tasks.block("unpickling", "unpickled")

    def __reduce__(self):
        return type(self), (True,)


def arriving_data_is_no_leak():
    with LocalCUDACluster(**QUIET) as cluster, Client(cluster) as client:
        # Dask unpickles a message of this size in a thread, so the task can end meanwhile.
        slow = client.submit(lambda: (SlowToUnpickle(), os.urandom(16 << 20)), workers=[1])
        wait(slow)
        first = client.submit(tasks.block, "working", "worked", workers=[0])
        await_start("working")
        user = client.submit(lambda _: os.getpid(), slow, workers=[0])
        await_start("unpickling")
        Path("worked").touch()
        wait(first)
        Path("unpickled").touch()
        assert user.result() == first.result()


def load():
    with open("loads", "a") as loads:
        print(os.getpid(), file=loads)
    tasks.block("loading", "loaded")
    return Record()


def a_leak_beside_a_cpu_task():
    options = {"n_workers": 1, "threads_per_worker": 2}
    with LocalCUDACluster(**options, **QUIET) as cluster, Client(cluster) as client:
        loading = client.submit(load)
        await_start("loading")
        # A task that leaves only garbage does not wait for the other thread.
        for _ in range(2):
            pid = client.submit(in_context, tasks.leave_in_cycle, LARGE, **GPU).result()
        assert client.submit(leak, **GPU).result() == pid
        second = client.submit(leak, **GPU)
        await_dispatch(client, second)
        Path("loaded").touch()
        assert second.result() != pid
        assert (loading.result().pid, Path("loads").read_text()) == (pid, f"{pid}\n")


def a_fetched_result_hides_no_leak():
    with LocalCUDACluster(**QUIET) as cluster, Client(cluster) as client:
        array = client.submit(Array, GIB, workers=[1])
        first = client.submit(leak_and_block, "leaking", "leaked", workers=[0], **GPU)
        await_start("leaking")
        second = client.submit(lambda _: in_context(tasks.use, LARGE), array, workers=[0], **GPU)
        await_state(client, second, "constrained")
        Path("leaked").touch()
        assert second.result() != first.result()


def hold(size):
    tensor = in_context(tasks.Tensor, size)
    return tasks.block("holding", "held") * bool(tensor)


def memory_in_use_is_no_leak():
    """Dask cannot stop a cancelled task, so that still counts as running."""
    options = {"n_workers": 1, "threads_per_worker": 2}
    with LocalCUDACluster(**options, **QUIET) as cluster, Client(cluster) as client:
        holding = client.submit(hold, LARGE)
        await_start("holding")
        holding.cancel()
        await_state(client, holding, "cancelled")
        pid = client.submit(os.getpid, **GPU).result()
        second = client.submit(in_context, tasks.use, LARGE, **GPU)
        await_dispatch(client, second)
        Path("held").touch()
        assert second.result() == pid


def drive():
    with worker_client() as client:
        return [client.submit(leak, 8 * GIB, **GPU).result() for _ in range(2)]


def a_task_that_waits_for_leaky_tasks():
    with LocalCUDACluster(n_workers=1, **QUIET) as cluster, Client(cluster) as client:
        [pid] = set(client.submit(drive).result())
        assert client.submit(in_context, tasks.use, LARGE).result() != pid


class LoadModel(WorkerPlugin):
    def setup(self, worker):
        worker.model = in_context(tasks.Tensor, 2 * GIB)


def has(name):
    return hasattr(get_worker(), name)


def a_successor_repeats_plugins_only():
    with LocalCUDACluster(n_workers=1, **QUIET) as cluster, Client(cluster) as client:
        client.register_plugin(LoadModel())
        client.run(lambda dask_worker: setattr(dask_worker, "extra", tasks.Tensor(GIB)))
        assert client.submit(has, "extra", pure=False).result()
        array = client.submit(Array, GIB)
        wait(array)
        first = client.submit(leak).result()
        until(lambda: len(cluster.scheduler.workers) == 1 and pids(client) not in ([first], [None]))

        # The array has reached the successor before any task. The model is still no leak.
        second = client.submit(lambda _: os.getpid(), array).result()
        key = array.key
        del array
        until(lambda: key not in cluster.scheduler.tasks, "the result to be released")
        assert client.gather(client.map(has, ["model", "extra"], pure=False)) == [True, False]
        assert client.submit(os.getpid).result() == second != first


def pids(client):
    return list(client.run(os.getpid, on_error="ignore").values())


async def linger():
    Path("lingering").touch()
    await asyncio.Event().wait()


def client_run_delays_no_replacement():
    with LocalCUDACluster(n_workers=1, **QUIET) as cluster, Client(cluster) as client:
        call = {"target": client.run, "args": [linger], "kwargs": {"on_error": "ignore"}}
        (caller := threading.Thread(**call)).start()
        await_start("lingering")
        assert client.submit(leak, **GPU).result() != client.submit(leak, **GPU).result()
        caller.join()


def a_leak_hidden_by_a_result_is_found_when_it_goes():
    with LocalCUDACluster(n_workers=1, **QUIET) as cluster, Client(cluster) as client:
        array = client.submit(lambda: leak() and Array(GIB))
        wait(array)
        key = array.key
        del array
        until(lambda: not any(client.run(lambda dask_worker: key in dask_worker.data).values()))
        assert client.submit(leak).result()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
