"""`berth worker` and `berth sweep --dask`."""

import json
import signal
import sys
from pathlib import Path

import pytest
import releases
from dask_rig import MARKS, dask_host
from rig import GIB, PATIENCE, Rig, alive, until

pytestmark = MARKS

LOOPBACK = "tcp://127.0.0.1:8786"


def start_scheduler(host, address="127.0.0.1", **options):
    flags = "--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    return host.start("dask", "scheduler", *flags, **options)


def await_workers(command, count):
    while count:
        line = command.stderr.readline()
        assert line, "the workers ended before they had joined"
        count -= line.startswith("berth: worker at")


def test_a_sweep_on_workers_started_as_dask_jobqueue_does(berth):
    host = dask_host(berth)
    start_scheduler(host)
    flags = "--name", "job", "--nthreads", "1", "--memory-limit", "953.67MiB"
    workers = host.start(
        sys.executable, "-m", "berth.dask.worker", LOOPBACK, *flags, "--death-timeout", "60"
    )
    await_workers(workers, 2)

    def sweep(*words, **options):
        return host.run("berth", "sweep", "--dask", LOOPBACK, *words, **options)

    done = sweep("n=1,2,3", "m=7", "--", "puppet", "alloc={n}G", "say=loss: 0.{n}{m}")
    heading, *rows = (line.split() for line in done.stdout.splitlines())
    assert heading == ["ID", "n", "loss", "STATE", "GPU", "PEAK", "TIME"]
    assert [row[1:4] for row in rows] == [[f"{n}", f"0.{n}7", "done"] for n in (1, 2, 3)]
    assert "3/3" in done.stderr

    script = 'printf %s "$1" >&2; test -d "$2" && exec puppet alloc={size}'
    command = "sh", "-c", script, "sh", b"$(odd) \xff", "{berth.dir}"
    done = sweep("--json", "--gpu-mem=4G", "--retries=1", "size=1G,5G", "--", *command, code=1)
    fits, too_large = json.loads(done.stdout)
    assert (fits["state"], fits["attempts"]) == ("done", 1)
    assert GIB <= fits["gpu_mem_peak"] < 2 * GIB
    assert Path(fits["log"]).read_bytes() == b"$(odd) \xff"
    assert (too_large["reason"], too_large["attempts"]) == ("gpu-memory", 2)

    assert "no worker has more than GPU=1" in sweep("--gpus=2", "n=1", "--", "true", code=2).stderr

    endless = "sh", "-c", "echo $$ > pid{n}; exec puppet await=never"
    interrupted = host.start("berth", "sweep", "--dask", LOOPBACK, "n=1", "--", *endless)
    trial = berth.read("pid1")
    interrupted.send_signal(signal.SIGTERM)
    until(lambda: not alive(trial), "the trial to end with its sweep")

    gated = "sh", "-c", "echo $CUDA_VISIBLE_DEVICES > gpu{n}; exec puppet await=gate"
    moved = host.start("berth", "sweep", "--json", "--dask", LOOPBACK, "n=1", "--", *gated)
    gpu = int(berth.read("gpu1")[0])
    (lease,) = (job for job in berth.jobs() if job["name"] and job["gpus"] == [gpu])
    berth("cancel", lease["id"])
    berth.finish(lease["id"])
    berth.open()
    (job,) = json.loads(moved.communicate(timeout=PATIENCE)[0])
    assert (job["state"], job["gpus"]) == ("done", [1 - gpu])

    workers.terminate()
    assert "replacing" not in workers.communicate(timeout=PATIENCE)[1]
    assert workers.returncode == 0
    until(lambda: "running" not in berth.states(), "the leases to be given back")


@pytest.fixture
def far(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("far"))
    yield rig
    rig.close()


def test_trials_of_a_host_that_is_cut_off_run_again_elsewhere(berth, far):
    address = "tcp://10.77.0.1:8786"
    here, there = dask_host(berth, "1x24G"), dask_host(far, "1x24G")
    here.connect(there, "10.77.0.1", "10.77.0.2")
    least = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s"}  # that Dask accepts
    start_scheduler(here, "10.77.0.1", env=least)
    for workers in [
        host.start("berth", "worker", address, env={"WHERE": where})
        for host, where in ((here, "here"), (there, "there"))
    ]:
        await_workers(workers, 1)

    script = "echo {n} > $WHERE; echo ran $WHERE; exec puppet await=gate-$WHERE"
    sweep = here.start(
        "berth", "sweep", "--json", "--dask", address, "n=1,2,3", "--", "sh", "-c", script
    )
    stranded = berth.read("there")
    there.cut_off()
    berth.open("gate-here")
    out, err = sweep.communicate(timeout=PATIENCE)
    assert sweep.returncode == 0, err
    jobs = {job["params"]["n"]: job for job in json.loads(out)}
    assert sorted(jobs) == ["1", "2", "3"]
    assert {Path(job["log"]).read_text() for job in jobs.values()} == {"ran here\n"}
    assert jobs[stranded]["state"] == "done"


def test_a_missing_scheduler_or_worker_is_an_error(berth):
    host = dask_host(berth, "1x24G")
    sweep = "berth", "sweep", "--dask", LOOPBACK, "n=1", "--", "true"
    brief = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    for command, code in (sweep, 2), (("berth", "worker", LOOPBACK), 1):
        message = host.run(*command, env=brief, code=code).stderr
        assert f"cannot reach a Dask scheduler at {LOOPBACK}" in message.splitlines()[-1]
        assert "Traceback" not in message
    until(lambda: "running" not in berth.states(), "the lease to be given back")

    scheduler = start_scheduler(host)
    impatient = {"DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": "1s"}
    assert "start some with 'berth worker" in host.run(*sweep, env=impatient, code=1).stderr

    orphan = host.start(*sweep, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"})
    assert "waiting for a worker" in orphan.stderr.readline()
    scheduler.kill()
    message = orphan.communicate(timeout=PATIENCE)[1]
    assert "lost the Dask scheduler" in message
    assert "Traceback" not in message


@pytest.mark.timeout(1200)  # It may have to build the release.
@pytest.mark.parametrize("version", releases.RELEASES)
@pytest.mark.parametrize("old_side", ["workers", "sweep"])
def test_machines_of_a_cluster_may_run_different_versions(berth, version, old_side):
    host, prefix = dask_host(berth), releases.installed(version)
    release = {"PATH": f"{prefix}/bin:{berth.env['PATH']}", "PYTHONPATH": f"{prefix}/python"}
    start_scheduler(host)
    old_workers = old_side == "workers"
    await_workers(host.start("berth", "worker", LOOPBACK, env=release if old_workers else {}), 2)
    sweep = "berth", "sweep", "--json", "--dask", LOOPBACK, "n=1,2", "--", "echo", "loss: {n}"
    trials = json.loads(host.run(*sweep, env={} if old_workers else release).stdout)
    assert [trial["metrics"] for trial in trials] == [{"loss": 1}, {"loss": 2}]


def test_an_unsupported_version_of_dask_is_named(berth):
    (berth.cwd / "sitecustomize.py").write_text(
        "import distributed\ndel distributed.scheduler.SchedulerState._transition\n"
    )
    host = dask_host(berth)
    env = {"PYTHONPATH": f"{berth.cwd}:{berth.env['PYTHONPATH']}"}
    message = host.run("berth", "worker", LOOPBACK, env=env, code=2).stderr
    assert message.startswith("berth: distributed ")
    assert "has changed Scheduler._transition, which berth relies on; upgrade" in message
    assert message.count("\n") == 1


def test_a_missing_extra_is_named(berth):
    host = dask_host(berth)
    python = berth.cwd / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    python.chmod(0o700)
    for words in ("worker", LOOPBACK), ("sweep", "--dask", LOOPBACK, "n=1", "--", "true"):
        message = host.run("berth", *words, env={"BERTH_PYTHON": str(python)}, code=2).stderr
        assert "berth-gpu[dask]" in message
        assert message.count("\n") == 1


@pytest.mark.parametrize("option", ["--detach", "--skip-done", "--after=1", "--gpu-mem=auto"])
def test_options_of_the_queue_are_refused(berth, option):
    sweep = "berth", "sweep", "--dask", LOOPBACK, option, "n=1", "--", "true"
    assert option.partition("=")[0] in dask_host(berth).run(*sweep, code=2).stderr
