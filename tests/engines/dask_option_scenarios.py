"""Checks of the workers' options, each run in a namespace: python dask_option_scenarios.py NAME."""

import asyncio
import contextlib
import inspect
import io
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path
from unittest import mock

import berth
import pytest
from berth.dask import CUDAWorker, LocalCUDACluster, _command_line, _join
from dask_jobqueue.slurm import SLURMJob
from distributed import Client, LocalCluster, Security
from distributed.cli import dask_worker
from distributed.deploy import old_ssh
from rig import GIB, PATIENCE, until

ADDRESS = "tcp://127.0.0.1:8786"
QUIET = {"dashboard_address": "127.0.0.1:0"}

# RMM and cuDF need a real GPU, so stand-ins record how they are called.
MODULES = {
    "rmm": """
import sys
from unittest.mock import Mock
mr, enable_logging, reinitialize = Mock(), Mock(), Mock()
sys.modules["rmm.allocators.cupy"] = Mock(rmm_cupy_allocator="RMM's")
""",
    "cupy": "from unittest.mock import Mock\ncuda = Mock()\n",
    "cudf": "options = {}\nset_option = options.__setitem__\n",
    "custom": "import distributed\nclass Worker(distributed.Worker): pass\n",
    "plain": "def dask_setup(server):\n    server.plain = True\n",
    "clicked": """
import click
@click.command()
@click.option("--model")
@click.option("--name")
def dask_setup(worker, model, name):
    worker.preloaded = model, name
""",
}


def install(*names):
    for name in names:
        Path(f"{name}.py").write_text(MODULES[name])
    sys.path.append(os.getcwd())
    os.environ["PYTHONPATH"] += f":{os.getcwd()}"


@contextlib.contextmanager
def scheduler(**options):
    with (
        LocalCluster(n_workers=0, scheduler_port=8786, **QUIET, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextlib.contextmanager
def joined(client, line, count):
    command = subprocess.Popen(shlex.split(line))
    try:
        until(lambda: len(client.nthreads()) == count or command.poll() is not None)
        assert command.returncode is None
        until(lambda: set(each(client, "w.status.name", nanny=True)) == {"running"})
        yield command
    finally:
        command.terminate()
    assert command.wait(PATIENCE) == 0
    until(lambda: not client.nthreads(), "the workers to leave")


def each(client, expression, **options):
    """Evaluate an expression in each worker, which it knows as `w`."""

    def evaluate(dask_worker):
        return eval(expression, {"w": dask_worker, "multiprocessing": multiprocessing, "os": os})

    return sorted(client.run(evaluate, **options).values(), key=str)


def arrivals(client):
    return sum(event["action"] == "add-worker" for _, event in client.get_events("all"))


def options_take_effect():
    install(*MODULES)
    line = f"""berth worker --nanny {ADDRESS} --nworkers auto --nthreads 2 --name gpu
        --host 127.0.0.2 --worker-port 9000:9001 --nanny-port 9000:9003 --no-dashboard
        --dashboard-prefix /behind --dashboard-address 127.0.0.2:0
        --memory-limit 1GB --local-directory spill --pid-file pid
        --resources "DISK=2 LICENCE=1" --lifetime 1h --lifetime-stagger 1m --no-lifetime-restart
        --preload plain,colorsys --preload clicked.py --preload-nanny plain --pre-import wave
        --worker-class custom.Worker --multiprocessing-method forkserver --device-memory-limit 0
        --rmm-async --rmm-pool-size 0 --rmm-maximum-pool-size 2GiB --rmm-release-threshold 1GiB
        --no-rmm-managed-memory --rmm-log-directory logs --rmm-track-allocations --enable-cudf-spill
        --cudf-spill-stats 2 --disable-nvlink --disable-jit-unspill --no-shared-filesystem
        --model large -- --name mine"""
    with scheduler() as client, joined(client, line, 2) as command:

        def both(expression, **options):
            one, other = each(client, expression, **options)
            assert one == other
            return one

        assert Path("pid").read_text() == str(command.pid)
        assert each(client, "w.name") == ["gpu-0", "gpu-1"]
        assert each(client, "w.address") == [f"tcp://127.0.0.2:{port}" for port in (9000, 9001)]
        assert each(client, "w.nanny") == [f"tcp://127.0.0.2:{port}" for port in (9002, 9003)]
        assert both("w.state.nthreads, w.memory_manager.memory_limit") == (2, 10**9)
        assert both("os.path.relpath(w.local_directory)[:6]") == "spill/"
        assert both("[w.state.total_resources[name] for name in ('DISK', 'LICENCE')]") == [2, 1]
        assert all(0 < abs(seconds - 3600) <= 60 for seconds in each(client, "w.lifetime"))
        assert both("w.lifetime_restart, w._dashboard") == (False, False)
        for port in each(client, "w.http_server.port"):
            assert urllib.request.urlopen(f"http://127.0.0.2:{port}/behind/health").read() == b"ok"
        assert both("w.plain, w.preloaded") == (True, ("large", "mine"))
        assert both("w.plain", nanny=True)
        assert both("{'colorsys', 'wave'} <= os.sys.modules.keys()")
        assert both("type(w).__module__") == "custom"
        assert both("type(multiprocessing.current_process()).__name__") == "ForkServerProcess"
        assert both("os.environ['RAPIDS_NO_INITIALIZE']") == "True"
        assert both("os.sys.modules['cudf'].options") == {"spill": True, "spill_stats": 2}
        calls = dict(both("[(name, given) for name, _, given in __import__('rmm').mr.mock_calls]"))
        pool = {"initial_pool_size": None, "release_threshold": GIB}
        assert calls["CudaAsyncMemoryResource"] == pool
        assert calls["LimitingResourceAdaptor"] == {"allocation_limit": 2 * GIB}
        assert "TrackingResourceAdaptor" in calls
        logs = each(client, "__import__('rmm').enable_logging.call_args.args[0]")
        assert logs == ["logs/rmm_log_gpu-0.txt", "logs/rmm_log_gpu-1.txt"]
    assert not Path("pid").exists()


def one_worker_at_a_fixed_address():
    install("rmm", "cupy")
    os.environ["DASK_SCHEDULER_ADDRESS"] = ADDRESS
    line = """berth worker --devices 1 --listen-address tcp://127.0.0.1:9000 --dashboard
        --contact-address tcp://localhost:9000 --rmm-log-directory logs --rmm-managed-memory
        --set-rmm-allocator-for-libs cupy"""
    with scheduler() as client, joined(client, line, 1):
        assert each(client, "w.contact_address") == ["tcp://localhost:9000"]
        assert client.submit(abs, -1).result() == 1
        assert each(client, "w._dashboard") == [True]
        (log,) = each(client, "__import__('rmm').enable_logging.call_args.args[0]")
        assert Path(log).parent == Path("logs")
        (given,) = each(client, "__import__('rmm').reinitialize.call_args.kwargs")
        assert (given["managed_memory"], given["pool_allocator"]) == (True, False)
        assert each(client, "__import__('cupy').cuda.set_allocator.call_args.args[0]") == ["RMM's"]


def a_forked_worker_has_signals_of_its_own():
    line = "berth worker --scheduler-file file --nworkers 1 --multiprocessing-method fork"
    with scheduler(scheduler_kwargs={"scheduler_file": "file"}) as client, joined(client, line, 1):
        assert each(client, "type(multiprocessing.current_process()).__name__") == ["ForkProcess"]
        (first,) = each(client, "os.getpid()")
        os.kill(first, signal.SIGTERM)
        until(lambda: arrivals(client) == 2, "the nanny to start a new worker")


def a_lifetime_ends_or_restarts_the_worker():
    line = f"berth worker {ADDRESS} --nworkers 1 --lifetime 1s --lifetime-stagger 0s"
    with scheduler() as client:
        subprocess.run(line.split(), check=True, timeout=PATIENCE)
        assert arrivals(client) == 1
        command = subprocess.Popen([*line.split(), "--lifetime-restart"])
        until(lambda: arrivals(client) >= 3, "a new worker")
        command.terminate()
        assert command.wait(PATIENCE) == 0
    assert [job.state for job in berth.Client().jobs()].count("running") == 0


def the_command_of_dask_ssh():
    with mock.patch.object(old_ssh, "async_ssh"):  # The arguments are the defaults of `dask ssh`.
        line = old_ssh.start_worker(
            *(None, "127.0.0.1", 8786, "127.0.0.1", 0, 1, None, 22, None, False, "auto", 0, 9100),
            remote_dask_worker="berth.dask.worker",
        )["cmd"]
    assert "--nthreads 0" in line
    with scheduler() as client, joined(client, f"{line} --devices 0", 1):
        assert each(client, "w.state.nthreads, w.nanny") == [(1, "tcp://127.0.0.1:9100")]


def make_certificate():
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = "-keyout key.pem -out cert.pem"
    subprocess.run(f"openssl {request} {files}".split(), check=True, capture_output=True)


def the_command_of_dask_jobqueue_with_tls():
    make_certificate()
    files = {
        f"tls_{role}_{part}": f"{part}.pem"
        for role in ("client", "scheduler", "worker")
        for part in ("cert", "key")
    }
    security = Security(require_encryption=True, tls_ca_file="cert.pem", **files)
    job = SLURMJob(
        "tls://127.0.0.1:8786",
        name="job",
        cores=4,
        processes=2,
        memory="2GiB",
        interface="lo",
        protocol="tls://",
        security=security,
        local_directory="spill",
        worker_command="berth.dask.worker",
        worker_extra_args=["--scheduler-sni", "head"],
    )
    line = job.job_script().splitlines()[-1]
    with scheduler(security=security) as client, joined(client, line, 2):
        assert each(client, "w.name") == ["job-0", "job-1"]
        seen = each(client, "w.address[:4], w.state.nthreads, w.memory_manager.memory_limit")
        assert seen == [("tls:", 2, GIB)] * 2
        assert each(client, "w.connection_args['server_hostname']") == ["head"] * 2


TLS = "--tls-ca-file cert.pem --tls-cert cert.pem"
REFUSALS = {
    "--device-memory-limit 0.8": "cannot honour --device-memory-limit: berth's workers do not",
    "--enable-jit-unspill": "cannot honour --enable-jit-unspill: berth's workers do not spill",
    "--shared-filesystem": "cannot honour --shared-filesystem: it is for JIT unspilling",
    "--enable-tcp-over-ucx": "cannot honour --enable-tcp-over-ucx: berth's workers talk over TCP",
    "--enable-infiniband": "cannot honour --enable-infiniband: berth's workers talk over TCP",
    "--enable-nvlink": "cannot honour --enable-nvlink: berth's workers talk over TCP",
    "--enable-rdmacm": "cannot honour --enable-rdmacm: berth's workers talk over TCP",
    "--enable-nvlink --dry-run": "cannot honour --enable-nvlink",
    "--protocol ucx": "cannot honour --protocol=ucx: berth's workers talk over TCP",
    "--no-nanny": "cannot honour --no-nanny: a nanny must replace a worker",
    "--worker-class distributed.Nanny": "--worker-class cannot be a Nanny",
    "--worker-class no.such.Class": "cannot import --worker-class no.such.Class",
    "--worker-port 9000": "--worker-port has too few ports for 2 workers",
    "--nanny-port 9000": "--nanny-port has too few ports for 2 workers",
    "--worker-port 9000:9002 --nanny-port 9000:9002": "--worker-port and --nanny-port need 4",
    "--worker-port 9000-9001": "--worker-port cannot read '9000-9001'",
    "--listen-address tcp://127.0.0.1:9000": "--listen-address is for one worker, but 2",
    "--listen-address tcp://127.0.0.1": "--listen-address cannot read",
    "--contact-address tcp://127.0.0.1:9000": "--contact-address needs a fixed port",
    "--host 127.0.0.1 --interface lo": "--host and --interface each say where to listen",
    "--interface none0": "cannot use --interface",
    "--lifetime soon": "--lifetime cannot read 'soon'",
    "--memory-limit $lots": "--memory-limit cannot read '$lots'",
    "--resources DISK": "--resources cannot read 'DISK'",
    "--pid-file no/folder": "cannot write --pid-file no/folder",
    "--multiprocessing-method thread": "--multiprocessing-method must be one of spawn",
    "--nworkers 3": "cannot start 3 workers, as the GPUs hold 2",
    "--rmm-pool-size 1GB": "--rmm-pool-size needs rmm",
    "--rmm-pool-size=-1": "--rmm-pool-size is not a size",
    "--set-rmm-allocator-for-libs jax": "--set-rmm-allocator-for-libs can name only torch and cupy",
    "--rmm-async --rmm-managed-memory": "--rmm-async and --rmm-managed-memory are two allocators",
    "--rmm-async --no-rmm-async": "--no-rmm-async contradicts another option",
    "--enable-cudf-spill": "--enable-cudf-spill needs cudf",
    "--scheduler-file file": "give either the scheduler's address or --scheduler-file",
    "--tls-key no.pem": "cannot read --tls-key no.pem",
    TLS: "--tls-ca-file is for TLS, which tcp://127.0.0.1:8786 is not",
    "--gpu-mme 4G": "unknown option --gpu-mme; did you mean --gpu-mem?",
    "--gpu-mme 4G --dry-run": "unknown option --gpu-mme; did you mean --gpu-mem?",
    "--preload plain --gpu-mme 4G": "unknown option --gpu-mme; did you mean --gpu-mem?",
    "--preload clicked --gpu-mme 4G": "neither berth nor --preload clicked takes --gpu-mme 4G",
    "--preload missing --model large": "cannot load --preload missing",
    "twice": "unexpected 'twice'",
}
REFUSED_LINES = {f"{ADDRESS} {words}": message for words, message in REFUSALS.items()} | {
    "": "give the scheduler's address, such as tcp://head:8786, or --scheduler-file",
    "ucx://127.0.0.1:8786": "cannot join ucx://127.0.0.1:8786: berth's workers talk over TCP",
    "tls://127.0.0.1:8786": "a tls:// address needs --tls-ca-file",
    "tls://127.0.0.1:8786 --tls-cert cert.pem": "TLS needs both --tls-ca-file and --tls-cert",
    f"tls://127.0.0.1:8786 {TLS}": "--tls-ca-file, --tls-cert and --tls-key must be matching PEM",
}


def every_option_of_dask_worker_is_known():
    listed = subprocess.check_output(["berth", "worker", "--help"], text=True).split()
    for option in dask_worker.main.params:
        for flag in (*option.opts, *option.secondary_opts):
            assert flag[0] != "-" or flag in listed or _command_line._switch(flag), flag


def refusals_name_the_option():
    """Each line goes through both halves of the command, but Dask is imported only once."""
    install("plain", "clicked")
    make_certificate()
    Path("python").write_text('#!/bin/sh\nprintf %s "$4"\n')
    Path("python").chmod(0o700)
    env = {**os.environ, "BERTH_PYTHON": "./python"}
    for line, message in REFUSED_LINES.items():
        flags = subprocess.check_output(["berth", "worker", *line.split()], env=env, text=True)
        with contextlib.redirect_stderr(io.StringIO()) as said:
            assert _join.main(flags) == 2, line
        assert said.getvalue().startswith(f"berth: {message}"), said.getvalue()
        assert said.getvalue().count("\n") == 1
    assert berth.Client().jobs() == []


async def a_worker_takes_a_cluster():
    async with LocalCluster(n_workers=0, asynchronous=True, **QUIET) as cluster:
        for options, message in (
            ({"worker_port": 9000}, "^worker_port has too few ports for 2 workers"),
            ({"listen_address": "tcp://127.0.0.1:9000"}, "^listen_address is for one worker"),
        ):
            with pytest.raises(ValueError, match=message):
                CUDAWorker(cluster, **options)
        assert berth.Client().jobs() == []

        options = {"resources": "DISK=2", "pid_file": "pid", "dashboard_prefix": "x"}
        async with CUDAWorker(cluster, nworkers=1, device_memory_limit="auto", **options):
            (worker,) = cluster.scheduler.workers.values()
            assert worker.resources["DISK"] == 2
            assert Path("pid").read_text() == str(os.getpid())


def a_cluster_sets_up_its_own_process():
    install("cudf")
    with pytest.raises(TypeError, match="unexpected keyword argument 'pid_file'"):
        LocalCUDACluster(pid_file="pid")
    options = {"enable_cudf_spill": True, "cudf_spill_stats": 1, "device_memory_limit": "auto"}
    with LocalCUDACluster(
        n_workers=0, ip="127.0.0.2", worker_port=9000, **options, **QUIET
    ) as made:
        assert made.scheduler_address.startswith("tcp://127.0.0.2:")
        assert sys.modules["cudf"].options == {"spill": True, "spill_stats": 1}
        assert os.environ["RAPIDS_NO_INITIALIZE"] == "True"
        with pytest.raises(berth.Refused, match="worker_port has too few ports"):
            made.scale(2)


if __name__ == "__main__":
    if inspect.iscoroutine(outcome := globals()[sys.argv[1]]()):
        asyncio.run(outcome)
