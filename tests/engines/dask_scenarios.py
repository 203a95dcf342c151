"""Users' programs, each run in a namespace by its name: python dask_scenarios.py NAME."""

import asyncio
import inspect
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import berth
import dask
import pytest
import tasks
from berth.dask import CUDAWorker, LocalCUDACluster
from distributed import Client, Scheduler, SpecCluster, get_worker, wait
from rig import GIB, RESERVE, until

QUIET = {"dashboard_address": "127.0.0.1:0"}


def visible(client):
    return sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values())


def states():
    return sorted(job.state for job in berth.Client().jobs())


def allocate_on_peer():
    return subprocess.run(["puppet", "device=1", "try=1M"], capture_output=True, text=True).stdout


def interval():
    began = time.monotonic()
    time.sleep(0.1)  # Two tasks in one worker would overlap in this time.
    return get_worker().name, began, time.monotonic()


def a_worker_for_each_gpu():
    os.environ["CUDA_VISIBLE_DEVICES"] = "1,2"
    with LocalCUDACluster(threads_per_worker=2, **QUIET) as cluster, Client(cluster) as client:
        assert visible(client) == ["1,2", "2,1"]
        assert states() == ["running"] * 2
        for worker in client.scheduler_info()["workers"].values():
            assert worker["resources"] == {"GPU": 1, "GPU_MEMORY": 24 * GIB - RESERVE}
        assert client.submit(allocate_on_peer).result() == "refused\n"

        with dask.annotate(resources={"GPU": 1}):
            heavy = [dask.delayed(interval, pure=False)() for _ in range(6)]
        spans = sorted(dask.compute(*heavy, optimize_graph=False))
        for (name, _, ended), (next_name, began, _) in itertools.pairwise(spans):
            assert name != next_name or ended <= began

        with pytest.raises(berth.Refused, match="GPU=2, but no worker has more than 1"):
            client.submit(abs, 1, resources={"GPU": 2}).result()
        with pytest.raises(berth.Refused, match="the GPUs hold 2"):
            cluster.scale(3)
        cluster.scale(1)
        until(lambda: states().count("running") == 1, "a lease to be given back")
    until(lambda: "running" not in states(), "every lease to be given back")


def part_of_a_node():
    """Slurm may grant one renumbered GPU, and one core that is not near that GPU."""
    core = min(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {core})
    os.environ |= {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "0"}
    with LocalCUDACluster(**QUIET) as cluster, Client(cluster) as client:
        assert list(client.run(os.sched_getaffinity, 0).values()) == [{core}]
        assert client.submit(tasks.use, 30 * GIB).result()


async def capped_workers_share_a_card():
    async with (
        LocalCUDACluster("0", gpu_mem="10G", asynchronous=True, **QUIET) as cluster,
        Client(cluster, asynchronous=True) as client,
    ):
        assert [job.gpus for job in berth.Client().jobs()] == [[0], [0]]
        with pytest.raises(MemoryError, match=r"berth: .*10"):
            await client.submit(tasks.use, 11 * GIB)
        assert await client.submit(tasks.use, 9 * GIB)


def fail_holding(size):
    tensor = tasks.Tensor(size)
    raise ValueError(bool(tensor))


def leftovers_are_reclaimed():
    with LocalCUDACluster(n_workers=1, **QUIET) as cluster, Client(cluster) as client:

        def pid():
            return client.submit(os.getpid, pure=False).result()

        first = client.submit(tasks.leave_in_cycle, 20 * GIB).result()
        failure = client.submit(fail_holding, 20 * GIB)
        assert isinstance(failure.exception(), ValueError)
        assert client.submit(tasks.use, 20 * GIB).result() == first

        on_gpu = client.submit(tasks.Tensor, 8 * GIB)
        wait(on_gpu)
        assert pid() == first
        key = on_gpu.key
        del on_gpu
        until(lambda: key not in cluster.scheduler.tasks, "the result to be released")
        assert pid() == first

        earlier = client.submit(os.getpid)
        wait(earlier)
        leaky = client.submit(tasks.leak, 20 * GIB)
        wait(leaky)
        assert client.submit(tasks.use, 21 * GIB).result() != first
        assert [earlier.result(), leaky.result()] == [first, first], "results were made again"
        until(lambda: len(cluster.scheduler.workers) == 1, "the result holder to leave")
        assert states() == ["running"]


class Array(tasks.Tensor):
    """Like CuPy's, it is made on the GPU again wherever it is unpickled."""

    def __init__(self, size, maker=None):
        super().__init__(size)
        self.size, self.maker = size, maker or os.getpid()

    def __reduce__(self):
        return type(self), (self.size, self.maker)


def work_beside(array, size):
    tasks.cuda.cache_clear()  # Another thread unpickled the array, and has the context.
    return tasks.use(size), array.maker


def results_on_the_gpu_are_handed_over():
    with LocalCUDACluster(**QUIET) as cluster, Client(cluster) as client:
        array = client.submit(Array, 4 * GIB)
        first = client.submit(lambda array: tasks.leak(15 * GIB), array).result()
        second, maker = client.submit(work_beside, array, 16 * GIB).result()
        assert maker == first != second

        client.restart()
        assert client.submit(os.getpid).result() != second


def every_task_leaks():
    with LocalCUDACluster(**QUIET) as cluster, Client(cluster) as client:
        pids = client.gather(client.map(tasks.leak, [15 * GIB] * 4, pure=False))
        assert len(set(pids)) == 4


def a_worker_waits_for_the_queue():
    queue = berth.Client()
    job = queue.submit(["puppet", "await=gate"], devices=0)
    until(lambda: queue.job(job).state == "running")
    with LocalCUDACluster(**QUIET) as cluster, Client(cluster) as client:
        assert visible(client) == ["1,0"]
        Path("gate").touch()
        client.wait_for_workers(2)
        assert visible(client) == ["0,1", "1,0"]


def a_worker_class():
    scheduler = {"cls": Scheduler, "options": {"host": "127.0.0.1", **QUIET}}
    machine = {"cls": "berth.dask.CUDAWorker", "options": {"resources": {"DISK": 2}}}
    with SpecCluster({"box": machine}, scheduler) as cluster, Client(cluster) as client:
        workers = client.scheduler_info()["workers"].values()
        assert sorted(worker["name"] for worker in workers) == ["box-0", "box-1"]
        assert client.submit(abs, -1, resources={"GPU": 1, "DISK": 2}).result() == 1


def rmm_is_set_up():
    """RMM needs a real GPU, so a stand-in records how it is called."""
    Path("rmm.py").write_text("def reinitialize(**given):\n    global seen\n    seen = given\n")
    sys.path.append(os.getcwd())
    options = {"n_workers": 1, "gpu_mem": "8G", "rmm_pool_size": 0.5, "pre_import": "colorsys"}
    with LocalCUDACluster(**options, **QUIET) as cluster, Client(cluster) as client:
        seen = client.submit(lambda: sys.modules["rmm"].seen).result()
        assert (seen["pool_allocator"], seen["initial_pool_size"]) == (True, 4 * GIB)
        assert client.submit(lambda: "colorsys" in sys.modules).result()


def bad_arguments_are_named():
    for options, words in (
        ({"device_memory_limit": "4GB"}, "device_memory_limit"),
        ({"enable_nvlink": True}, "enable_nvlink"),
        ({"protocol": "ucx"}, "protocol"),
        ({"processes": False}, "processes"),
        ({"rmm_pool_size": "1GB"}, "rmm_pool_size needs rmm"),
        ({"rmm_pool_size": "lots"}, "rmm_pool_size is not a size"),
        ({"n_workers": 3}, "the GPUs hold 2"),
        ({"gpus": "1/3", "n_workers": 7}, "the GPUs hold 6"),
        ({"gpu_mem": "30G"}, "30"),
        ({"gpu_mem": "auto"}, "auto"),
        ({"CUDA_VISIBLE_DEVICES": [5]}, "5"),
    ):
        with pytest.raises(berth.Refused, match=words):
            LocalCUDACluster(**options)
    with pytest.raises(TypeError, match="n_wrokers"):
        CUDAWorker("127.0.0.1:8786", n_wrokers=1)
    assert states() == []


# With this preload, a worker that fails to start has exited before its nanny handles the failure.
EXITS_FIRST = """\
import os, signal
from distributed.process import AsyncProcess

async def terminate(self):
    os.kill(self.pid, signal.SIGTERM)
    await self.join()

AsyncProcess.terminate = terminate
"""


def a_worker_that_cannot_start_is_an_error():
    for options, words in (
        ({"pre_import": "no_such_module"}, "no_such_module"),
        ({"pre_import": "no_such_module", "preload_nanny": [EXITS_FIRST]}, "no_such_module"),
        ({"preload": ["import os\nos._exit(1)"]}, "died as it started"),
    ):
        with pytest.raises(berth.Error, match=words):
            LocalCUDACluster(n_workers=1, **options, **QUIET)
    assert states() == ["failed"] * 3


if __name__ == "__main__":
    if inspect.iscoroutine(outcome := globals()[sys.argv[1]]()):
        asyncio.run(outcome)
