"""PyTorch in long-lived workers, which must be clean for each task and yet survive it."""

import pytest
from isolation import Host
from torch_rig import reports

TASKS = """
    import os, torch
    from models import block, train

    def pin_a_block():
        "The first product's workspace is cut from the cached block, which then cannot be freed."
        block(1)
        torch.zeros(64, 64, device="cuda") @ torch.zeros(64, 64, device="cuda")
        return os.getpid()

    def fill_the_share():
        block(3.25)
        return os.getpid()

    def leak():
        kept.append(block(1))
        return os.getpid()

    def capture():
        kept.append(torch.cuda.CUDAGraph())
        return pin_a_block()

    def lose_the_private_call():
        del torch._C._cuda_clearCublasWorkspaces
        return pin_a_block()

    kept = []
"""


def run_tasks(berth, *names):
    """Run tasks in a one-worker executor, and return a letter for the process that ran each."""
    berth.script(TASKS, "jobs.py")
    script = berth.script("""
        import sys, berth

        def call(name):
            return getattr(__import__("jobs"), name)()

        with berth.Executor(1, gpu_mem="4G") as gpus:
            print(*(gpus.submit(call, name).result() for name in sys.argv[1:]))
    """)
    pids = berth.run(*script, *names).stdout.split()
    return "".join("abcd"[list(dict.fromkeys(pids)).index(pid)] for pid in pids)


@pytest.mark.parametrize(("capability", "task"), [("9.0", "train"), ("8.0", "pin_a_block")])
def test_cublas_workspaces_do_not_cost_a_worker(berth, capability, task):
    berth.simulate(f"24G,capability={capability}")
    assert run_tasks(berth, task, task, "fill_the_share", task) == "aaaa"


def test_a_worker_that_cannot_be_cleaned_is_replaced(berth):
    tasks = ["leak", "capture", "lose_the_private_call", "fill_the_share"]
    assert run_tasks(berth, *tasks) == "abcd"
    assert len(berth.jobs()) == 1


def test_fresh_workers_are_forked_with_pytorch_loaded(berth):
    script = berth.script("""
        import json, sys, berth

        def task():
            loaded = "torch" in sys.modules
            import models, torch
            return models.train(), loaded, torch.cuda.mem_get_info()[1] >> 30

        with berth.Executor(1, gpu_mem="4G", fresh=True) as gpus:
            tasks = [gpus.submit(task).result() for _ in range(3)]
        print("report", json.dumps(tasks))
    """)
    pids, loaded, totals = zip(*reports(berth.run(*script).stdout)[0], strict=True)
    assert len(set(pids)) == 3 and loaded[-1] and totals == (4, 4, 4)


def test_running_out_in_a_task_names_the_share_and_spares_the_worker(berth):
    script = berth.script("""
        import berth, models

        with berth.Executor(1, gpu_mem="4G") as gpus:
            before = gpus.submit(models.train).result()
            error = gpus.submit(models.train, batch_size=1 << 18).exception()
            survived = gpus.submit(models.train).result() == before
        models.report(kind=type(error).__name__, text=str(error), survived=survived)
    """)
    [facts] = reports(berth.run(*script).stdout)
    assert facts["kind"] == "OutOfMemoryError" and "4 GiB share" in facts["text"]
    assert facts["survived"]


def test_a_dask_worker(berth):
    berth.simulate("24G,capability=9.0").script(TASKS, "jobs.py")
    script = berth.script("""
        import json
        from berth.dask import LocalCUDACluster
        from distributed import Client

        def call(name):
            return getattr(__import__("jobs"), name)()

        if __name__ == "__main__":
            options = {"n_workers": 1, "gpu_mem": "4G", "dashboard_address": None}
            with LocalCUDACluster(**options) as cluster, Client(cluster) as client:
                tasks = "pin_a_block train train fill_the_share leak fill_the_share".split()
                pids = [client.submit(call, name, pure=False).result() for name in tasks]
            print("report", json.dumps(pids))
    """)
    [[*same, successor]] = reports(Host(berth).run(*script).stdout)
    assert len(set(same)) == 1 and successor not in same
    assert len(berth.jobs()) == 1
