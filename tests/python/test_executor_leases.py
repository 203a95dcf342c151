"""How an executor's workers take, share and give back leases."""

import os
import signal
from pathlib import Path

import pytest
import tasks
from berth import BrokenPool, Executor, WorkerDied
from rig import FINAL, GIB, alive, until


def visible():
    return os.environ["CUDA_VISIBLE_DEVICES"]


def test_workers_fill_what_the_queue_leaves_and_then_the_rest(rig):
    rig.reach(rig.submit("--gpus", "3", "--", *rig.gate("job")), "running")
    with Executor(gpus=0.5) as pool:
        submitted = [pool.submit(tasks.block, f"pid{n}") for n in range(4)]
        rig.read("pid1")
        until(lambda: sorted(rig.states()) == ["queued", *["running"] * 3], "a third request")
        assert not Path("pid2").exists()
        rig.open("job")
        rig.read("pid3")
        rig.open()
    assert len({future.result() for future in submitted}) == 4
    assert set(rig.states()) <= FINAL


def test_max_workers_bounds_the_leases(rig):
    with Executor(2, gpus=0.25) as pool:
        submitted = [pool.submit(tasks.block, f"pid{n}") for n in range(6)]
        rig.read("pid0"), rig.read("pid1")
        rig.open()
    assert len({future.result() for future in submitted}) == len(rig.jobs()) == 2


def test_a_worker_stays_warm_and_an_idle_one_gives_its_lease_back(rig):
    with Executor(idle_timeout=3600) as pool:
        assert pool.submit(os.getpid).result() == pool.submit(os.getpid).result()
    with Executor(gpus=4, idle_timeout=0.05) as pool:
        first = pool.submit(os.getpid).result()
        rig("run", "--gpus", "4", "--", "true")
        assert not alive(first) and pool.submit(os.getpid).result() != first


def test_options_reach_the_worker(rig):
    with Executor(devices=[2], env={"COLOUR": "a=b"}) as pool:
        assert pool.submit(visible).result() == "2"
        assert pool.submit(os.getenv, "COLOUR").result() == "a=b"
        assert pool.submit(os.getenv, "PYTHONPATH").result() == rig.env["PYTHONPATH"]
    with Executor(gpus=0) as pool:
        assert pool.submit(visible).result() == ""


def test_a_stalled_pool_says_why_and_can_be_cancelled(rig, caplog):
    holder = rig.submit("--gpus", "4", "--", *rig.gate())
    rig.reach(holder, "running")
    with Executor() as pool:
        future = pool.submit(int)
        until(lambda: f"job {holder}" in caplog.text, "the reason")
        assert future.cancel()
    until(lambda: rig.states() == ["running", "cancelled"], "the request to be withdrawn")


def test_a_lease_that_comes_too_late_is_no_failure(rig, monkeypatch):
    slow_start = "import tasks; tasks.block('pid')"
    Path("sitecustomize.py").write_text(slow_start)
    monkeypatch.syspath_prepend(rig.cwd)
    with Executor(1) as pool:
        future = pool.submit(int)
        status = Path(f"/proc/{rig.read('pid')}/status")
        assert future.cancel()
        pool.shutdown(wait=False)
        until(lambda: f"ShdPnd:\t{1 << signal.SIGUSR2 - 1:016x}" in status.read_text(), "SIGUSR2")
        rig.open()
    assert rig.states() == ["done"]


def test_cancelling_its_only_request_breaks_the_pool(rig):
    rig("pause")
    with Executor() as pool:
        future = pool.submit(int)
        rig("cancel", until(rig.jobs)[0]["id"])
        with pytest.raises(BrokenPool, match="cancelled"):
            future.result()


def test_a_pool_that_runs_out_of_descriptors_goes_on(rig, script):
    caller = rig.start(
        *script("""
            import berth, resource, tasks
            resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
            pool = berth.Executor(gpu_mem="1G")
            print(len(list(pool.map(tasks.await_file, ["gate"] * 10))))
        """)
    )
    assert "goes on with the workers that it has" in caller.stderr.readline()
    rig.open()
    assert caller.stdout.read() == "10\n"


def test_cancelling_a_worker_fails_its_task_alone(rig):
    with Executor(1) as pool:
        doomed, later = pool.submit(tasks.block, "pid"), pool.submit(abs, -1)
        rig.read("pid")
        rig("cancel", rig.jobs()[0]["id"])
        assert isinstance(doomed.exception(), WorkerDied) and later.result() == 1


def test_tasks_outlive_the_daemon(rig):
    with Executor(1) as pool:
        future = pool.submit(tasks.block, "pid")
        rig.read("pid")
        rig.kill_daemon()
        rig.open()
        assert future.result() == pool.submit(os.getpid).result()


def test_inside_a_job_workers_divide_its_lease(rig, script):
    command = script("""
        import berth, os, tasks
        def meet(name, other):
            open(name, "w").close()
            tasks.await_file(other)
            return os.environ["CUDA_VISIBLE_DEVICES"], tasks.use(3 << 30)
        with berth.Executor(gpu_mem="4G") as pool:
            (gpu, pid), (other_gpu, other_pid) = pool.map(meet, "ab", "ba")
        print(gpu, other_gpu, pid != other_pid)
    """)
    assert rig("run", "--devices", "3", "--gpu-mem", "8G", "--", *command).stdout == "3 3 True\n"


def test_a_task_whose_worker_is_restarted_for_room_runs_again(rig):
    def grow(name, other):
        with open("starts", "a") as file:
            print(name, file=file)
        model = tasks.Tensor(2 * GIB)
        Path(name).touch()
        tasks.await_file(other)
        activations = tasks.Tensor(20 * GIB)
        del model, activations
        return name

    with Executor(2, gpu_mem="auto", devices=0, idle_timeout=0.1) as pool:
        assert list(pool.map(grow, "ab", "ba")) == ["a", "b"]
    assert len(Path("starts").read_text().split()) == 3
    assert sum(job["restarts"] for job in rig.jobs()) == 1


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGINT])
def test_workers_and_requests_end_with_the_caller(rig, script, death):
    caller = rig.start(
        *script("""
            import berth, signal, tasks
            signal.signal(signal.SIGINT, signal.default_int_handler)
            def stubborn():
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                tasks.block("pid")
            with berth.Executor(gpus=4, grace=0.1) as pool:
                [pool.submit(stubborn) for _ in range(2)][0].result()
        """)
    )
    worker = rig.read("pid")
    until(lambda: rig.states() == ["running", "queued"], "a second request")
    caller.send_signal(death)
    assert caller.wait() == -death
    until(lambda: set(rig.states()) <= FINAL, "the leases to end")
    assert not alive(worker)
