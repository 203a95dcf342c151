"""`berth sweep --dask` on leased workers, and what it says when it cannot run."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
import releases
from dask_rig import MARKS, dask_host
from lab import command_of
from rig import GIB, PATIENCE, outcomes, until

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

    assert "no machine can run this" in sweep("--gpus=2", "n=1", "--", "true", code=2).stderr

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


def test_trials_divide_their_workers_lease_and_are_held_to_it(berth):
    host = dask_host(berth, "1x24G")
    start_scheduler(host)
    await_workers(host.start("berth", "worker", LOOPBACK, "--gpu-mem=8G", "--nworkers=1"), 1)
    sweep = "berth", "sweep", "--dask", LOOPBACK, "--detach"

    batch = host.run(*sweep, "--gpus=0.5", "n=1,2,3", "--", "puppet", "alloc={n}G", "await=gate")
    batch = batch.stdout.strip()
    until(lambda: berth.states(batch) == ["running", "running", "queued"], "two halves")
    until(lambda: all(job["gpu_mem_used"] for job in berth.jobs(batch)[:2]), "their memory")
    assert [job["gpu_mem"] for job in berth.jobs(batch)[:2]] == [4 * GIB] * 2
    # The rest of the card stays free, so the trials are not mistaken for strangers.
    berth("run", "--gpu-mem=15G", "--", "puppet", "alloc=14G")
    berth.open()
    berth("wait", batch)

    batch = host.run(*sweep, "size=7G,9G", "--", "puppet", "alloc={size}").stdout.strip()
    berth.finish(batch)
    assert berth.states(batch) == ["done", "failed"]


def test_trials_do_not_stay_running_after_their_leased_cluster_has_closed(berth):
    host = dask_host(berth, "1x24G")
    scheduler, workers = start_scheduler(host), host.start("berth", "worker", LOOPBACK)
    await_workers(workers, 1)
    submit = "berth", "submit", "--dask", LOOPBACK, "--", *berth.gate()
    job = host.run(*submit, env={"BERTH_MACHINE_TIMEOUT": "2s"}).stdout.strip()
    berth.reach(job, "running")
    scheduler.kill()
    workers.terminate()
    berth.reach(job, "queued")
    assert outcomes(berth.show(job)) in (["lost"], ["interrupted"])


@pytest.mark.parametrize("flags", [["--sweeps"], []])
def test_a_worker_survives_slurms_warnings(berth, flags):
    host = dask_host(berth, "1x24G")
    start_scheduler(host)
    allocation = {"SLURM_JOB_ID": str(os.getpid()), "CUDA_VISIBLE_DEVICES": "0"}
    worker = host.start("berth", "worker", LOOPBACK, *flags, env=allocation)
    await_workers(worker, 1)
    nannies = [pid for pid in berth.processes() if b"berth.dask._nanny" in command_of(pid)[1:3]]
    assert len(nannies) == (0 if flags else 1)
    for pid in worker.pid, *nannies:
        for number in signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP:
            os.kill(pid, number)
    host.run("berth", "submit", "--wait", "--dask", LOOPBACK, "--", "true")
    assert worker.poll() is None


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

    assert [job for job in berth.jobs() if job["dask"]] == []

    queued = host.run(*sweep[:4], "--detach", *sweep[4:]).stdout.strip()
    scheduler.kill()
    until(lambda: f"Dask scheduler at {LOOPBACK}" in berth.why(queued), "the reason")


@pytest.mark.timeout(1200)  # It may have to build the release.
@pytest.mark.parametrize("version", releases.RELEASES)
def test_the_workers_of_a_release_are_named_as_too_old(berth, version):
    host, prefix = dask_host(berth, "1x24G"), releases.installed(version)
    release = {"PATH": f"{prefix}/bin:{berth.env['PATH']}", "PYTHONPATH": f"{prefix}/python"}
    start_scheduler(host)
    await_workers(host.start("berth", "worker", LOOPBACK, env=release), 1)
    sweep = "berth", "sweep", "--detach", "--dask", LOOPBACK, "n=1", "--", "true"
    assert "submit-to-cluster" in (refused := host.run(*sweep, code=2).stderr)
    assert "berth daemon stop" in refused
    host.run("berth", "daemon", "stop")
    assert "it has an older berth; install the same one" in host.run(*sweep).stderr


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


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["worker", "--sweeps", LOOPBACK, "--gpus=0.5"], "--gpus is not for --sweeps"),
        (["worker", "--sweeps", "--dry-run"], "--dry-run is not for --sweeps"),
        (["submit", "--tls-cert=x", "--", "true"], "are for --dask"),
        (["submit", "--dask=", "--", "true"], "needs a scheduler's address"),
        (["submit", "--dask=tls://127.0.0.1:8786", "--", "true"], "needs --tls-ca-file"),
        (["submit", "--dask=127.0.0.1:x", "--", "true"], "mend the address"),
        (["submit", "--dask", LOOPBACK, "--tls-key=no.pem", "--", "true"], "cannot read --tls-key"),
        (["submit", "--dask", LOOPBACK, "--", "./train.sh"], "command not found"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(berth, words, cure):
    message = dask_host(berth).run("berth", *words, code=2).stderr
    assert cure in message
    assert message.count("\n") == 1
