"""The worker of `berth worker --sweeps`, which holds no lease and outlives its scheduler."""

import asyncio
import contextlib
import logging
import os
import sys
import time
from typing import Any

from dask.utils import parse_timedelta
from distributed import Security, Worker

from .._errors import Error, Refused
from . import _keywords, _machine
from ._connect import check_scheduler, read_scheduler_file
from ._internals import Cluster, Status
from ._workers import WorkerLifecycle, write_pid_file

_KEYWORDS = {
    *("name", "resources", "nthreads", "memory_limit", "local_directory", "death_timeout"),
    *("scheduler_file", "host", "interface", "protocol", "worker_port", "listen_address"),
    *("contact_address", "dashboard", "dashboard_address", "dashboard_prefix", "security"),
    *("scheduler_sni", "preload", "preload_argv"),
}

_RETRY_SECONDS = 1
_CONNECT_SECONDS = 3

# A head calls once a second. Before the worker stops, it waits this long for one more call.
_FAREWELL_SECONDS = 2.5


def _say(text: str) -> None:
    # SSHCluster reads this stream until the worker has joined, and may have closed it since.
    with contextlib.suppress(OSError):
        print(f"berth: {text}", file=sys.stderr, flush=True)


def _worker_keywords(given: dict[str, Any]) -> dict[str, Any]:
    for keyword in given.keys() - _KEYWORDS:
        raise _keywords.BadOption(
            f"${keyword} is not for $sweeps, which starts one worker that holds no GPU; drop it, "
            "and give each sweep its own options"
        )
    options = _keywords.for_nanny(given)
    options.pop("listen_address", None)
    options["port"] = options.pop("worker_port", None)
    options["nthreads"] = options.get("nthreads") or 1
    options["resources"] = {**options["resources"], _machine.RESOURCE: 1}
    # With no nanny to restart it, a limit on its memory could only make it stop answering.
    return {"memory_limit": 0, "dashboard": False, "silence_logs": logging.CRITICAL, **options}


class SweepWorker(WorkerLifecycle):
    """Offers this machine to `berth sweep --dask`, whose jobs then join this machine's queue.

    They get this process's variables, GPUs and cores. The worker joins again if the scheduler
    restarts, unless that takes longer than a `death_timeout` that was given. The options are those
    of `distributed.Worker` that say how to connect.
    """

    def __init__(
        self,
        scheduler: str | Cluster | None = None,
        *,
        pid_file: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        self._options = _worker_keywords(options)
        self._address = _keywords.scheduler_address(scheduler, options)
        self._patience = parse_timedelta(self._options.pop("death_timeout", None))
        self._worker: Worker | None = None
        self._serving: asyncio.Task[None] | None = None
        self.name = options.get("name")
        if pid_file:
            write_pid_file(pid_file)

    async def _join(self, seconds: float | None) -> None:
        options = dict(self._options)
        file = options.pop("scheduler_file", None)
        address = await read_scheduler_file(file, seconds) if file else self._address
        security = options.get("security") or Security()
        await check_scheduler(address, security.get_connection_args("worker"), seconds)
        try:
            self._worker = Worker(address, death_timeout=seconds, **options)
            await self._worker
        except Exception as error:
            raise Error(f"cannot join {address}: {error.__cause__ or error}") from None
        _say(f"worker at {self._worker.address} offers this machine to {address}")

    async def _rejoin(self) -> bool:
        lost_at = time.monotonic()
        while not self._patience or time.monotonic() < lost_at + self._patience:
            try:
                await self._join(_CONNECT_SECONDS)
                return True
            except Error:
                await asyncio.sleep(_RETRY_SECONDS)
        return False

    async def _serve(self) -> None:
        while self._worker:
            await self._worker.finished()
            _say("lost the scheduler; the jobs here go on, and the worker joins again when it can")
            if not await self._rejoin():
                return

    async def _start(self) -> None:
        await asyncio.to_thread(_machine.machine.hello)  # This reports a daemon that cannot start.
        _machine.machine.leaving = False
        try:
            await self._join(self._patience)
        except Refused as error:
            raise Error(str(error)) from None
        self._serving = asyncio.create_task(self._serve())

    async def finished(self) -> None:
        """Wait until the worker is closed, or has given up on its scheduler."""
        if self._serving:
            await asyncio.wait([self._serving])

    async def _give_jobs_back(self) -> None:
        machine, began = _machine.machine, time.monotonic()
        machine.leaving = True
        is_called = machine.synced_at > began - _FAREWELL_SECONDS
        while (
            is_called and machine.synced_at < began and time.monotonic() < began + _FAREWELL_SECONDS
        ):
            await asyncio.sleep(0.05)
        await asyncio.sleep(
            0.2 if is_called else 0
        )  # The answer must leave before the worker does.

    async def close(self, *_: object, **__: object) -> None:
        """Give the waiting jobs back to their heads, and leave. The running ones go on."""
        if self._serving:
            self._serving.cancel()
        worker, self._worker = self._worker, None
        if worker and worker.status == Status.running:
            await self._give_jobs_back()
        if worker:
            await worker.close()
        self.status = Status.closed
