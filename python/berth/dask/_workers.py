"""Starts, watches and stops leased workers. _nanny.py is the process inside each lease."""

import asyncio
import atexit
import contextlib
import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import cloudpickle
import dask

from .._errors import Error
from .._lease import Lease, describe_end, log
from . import _keywords, _rapids
from ._internals import Cluster, Status
from ._spec import WorkerSpec

# This variable names two descriptors: a file of pickled settings, and the nanny's report pipe.
DESCRIPTORS_VARIABLE = "BERTH_DASK_FDS"
READY = b"ready"


class WorkerLifecycle:
    """The life cycle that Dask expects of a worker class."""

    status = Status.created
    _starting: "asyncio.Future[None] | None" = None

    async def _start(self) -> None:
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError

    async def start(self) -> Any:
        """Return once each worker has joined, or has said why it waits for its lease."""
        self._starting = self._starting or asyncio.ensure_future(self._start())
        try:
            await self._starting
        except BaseException:
            await self.close()
            raise
        if self.status == Status.created:
            self.status = Status.running
        return self

    def __await__(self) -> Generator[Any, None, Any]:
        return self.start().__await__()

    async def __aenter__(self) -> Any:
        return await self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class LeasedWorker(WorkerLifecycle):
    """One lease, under which a nanny and its worker run."""

    def __init__(self, scheduler: str | None, spec: WorkerSpec, **options: Any) -> None:
        self.name = options.get("name")
        self._spec = spec
        self._options = {**spec.nanny, **options, "scheduler_ip": scheduler}
        self._options |= _keywords.listening(spec.nanny)  # A cluster passes a host of its own.
        self._lease: Lease | None = None
        # This is set once the worker has joined, is waiting for its lease, or has ended.
        self._start_finished = asyncio.Event()
        self._ended = asyncio.Event()
        self._report = b""
        self._failure: Error | None = None

    async def _start(self) -> None:
        with contextlib.ExitStack() as theirs:
            settings = theirs.enter_context(open(os.memfd_create("berth-dask"), "w+b"))
            cloudpickle.dump((dask.config.config, self._spec.rapids, self._options), settings)
            settings.seek(0)
            self._reports, reporter = os.pipe()
            theirs.callback(os.close, reporter)
            self._lease = self._request_lease(settings.fileno(), reporter)
        loop = asyncio.get_running_loop()
        loop.add_reader(self._reports, self._on_nanny_report)
        loop.add_reader(self._lease.fileno(), self._on_lease_readable, self._lease)
        await self._start_finished.wait()
        if self._failure:
            raise self._failure

    def _request_lease(self, *fds: int) -> Lease:
        env = {
            **_rapids.ENVIRONMENT,
            DESCRIPTORS_VARIABLE: " ".join(map(str, fds)),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        options = [*self._spec.lease, "peers", "name=dask-worker"]
        return Lease(options, [sys.executable, "-m", "berth.dask._nanny"], env=env, fds=fds)

    def _on_nanny_report(self) -> None:
        asyncio.get_running_loop().remove_reader(self._reports)
        self._report = os.read(self._reports, 1 << 16)
        if self._report == READY:
            self._start_finished.set()

    def _on_lease_readable(self, lease: Lease) -> None:
        if messages := lease.messages():
            for message in messages:
                log.warning("berth: Dask worker %s: %s", self.name, message)
            self._start_finished.set()
            return
        asyncio.get_running_loop().remove_reader(lease.fileno())
        code = lease.wait()
        if not self._report:
            self._on_nanny_report()
        os.close(self._reports)
        if self.status != Status.closing:
            self._failure = self._explain(lease, code)
        if self._failure and self._start_finished.is_set():
            log.warning("berth: %s", self._failure)
        self.status = Status.closed
        self._start_finished.set()
        self._ended.set()

    def _explain(self, lease: Lease, code: int) -> Error | None:
        if self._report == READY:
            return Error(f"Dask worker {self.name} {describe_end(code)}") if code else None
        return Error(self._report.decode(errors="replace")) if self._report else lease.failure()

    async def finished(self) -> None:
        await self._ended.wait()
        if self._failure:
            raise self._failure

    async def close(self) -> None:
        if self._lease and not self._ended.is_set():
            self.status = Status.closing
            self._lease.stop()
            await self._ended.wait()
        self.status = Status.closed
        self._ended.set()


def write_pid_file(path: str | os.PathLike[str]) -> None:
    """Keep this process's id in a file until the process exits."""
    file = Path(path).absolute()
    try:
        file.write_text(str(os.getpid()))
    except OSError as error:
        template = "cannot write $pid_file $path ($cause); choose another path"
        raise _keywords.BadOption(template, path=path, cause=error.strerror) from None
    atexit.register(file.unlink, missing_ok=True)


class CUDAWorker(WorkerLifecycle):
    """Starts a Dask worker for each of this machine's GPUs, or for each share that fits.

    `scheduler` is an address or a cluster. `gpus`, `gpu_mem`, `devices` and `priority` describe
    each worker's lease, and `nworkers` asks for fewer than fit. Other options are dask-cuda's or
    those of `distributed.Nanny`.
    """

    def __init__(
        self,
        scheduler: str | Cluster | None = None,
        *,
        name: object = None,
        nworkers: int | None = None,
        nthreads: int | None = None,
        dashboard: bool = True,
        pid_file: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        spec = WorkerSpec.read(options)
        address = _keywords.scheduler_address(scheduler, options)
        count = spec.capacity if nworkers is None else nworkers
        spec.check_count(count)
        if pid_file:
            write_pid_file(pid_file)
        self.name = name
        self._workers = [
            LeasedWorker(
                address,
                spec,
                # Dask's clusters expect the members of a group to be named NAME-0, NAME-1...
                name=name if name is None or count == 1 else f"{name}-{number}",
                nthreads=nthreads or 1,
                dashboard=dashboard,
                memory_limit=spec.memory_limit(count),
            )
            for number in range(count)
        ]

    async def _start(self) -> None:
        await asyncio.gather(*(worker.start() for worker in self._workers))

    async def finished(self) -> None:
        """Wait until every worker has ended, and raise if one failed."""
        endings = (worker.finished() for worker in self._workers)
        for failure in filter(None, await asyncio.gather(*endings, return_exceptions=True)):
            raise failure

    async def close(self, *_: object, **__: object) -> None:
        """End the workers, and give their leases back."""
        await asyncio.gather(*(worker.close() for worker in self._workers))
        self.status = Status.closed
