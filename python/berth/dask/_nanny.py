"""The command of a worker's lease: a nanny that can replace its worker without losing results."""

import asyncio
import contextlib
import logging
import os
import pickle
import signal
import sys
from typing import Any

import dask
from distributed import Nanny, Worker
from distributed.core import Status
from distributed.utils import silence_logging_cmgr

from .._client import Client
from .._errors import Error
from . import _internals
from ._connect import check_scheduler
from ._rapids import Rapids
from ._reclaim import Reclaimer, Setup, StalledExecutor
from ._workers import DESCRIPTORS_VARIABLE, READY

_RETRY_SECONDS = 0.2


class ResultHolder(Worker):
    """Holds results, still serialized, while the only worker is replaced. It runs no task."""

    def __init__(self, nanny: Nanny) -> None:
        super().__init__(
            nanny.scheduler_addr,
            host=nanny.ip,
            security=nanny.security,
            nthreads=1,
            executor=StalledExecutor(),
            memory_limit=0,
            preload=[],
            dashboard_address=f"{nanny.ip}:0",
        )
        _internals.keep_data_serialized(self)

    async def plugin_add(self, *_: object, **__: object) -> Any:
        """Ignore plugins. One could allocate GPU memory in the nanny, which is never replaced."""
        return {"status": "OK"}


class ReplacingNanny(Nanny):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.handlers["replace"] = self._replace_soon
        self._replacing = asyncio.Lock()
        self._result_holder: ResultHolder | None = None

    def _replace_soon(self) -> None:
        _internals.run_in_background(self, self._replace)

    async def _retire(self, address: str) -> bool:
        """Move a worker's results elsewhere. Return whether it has left the scheduler."""
        await self.scheduler.retire_workers(workers=[address], close_workers=False, remove=True)
        return address not in await self.scheduler.ncores()

    async def _replace(self) -> None:
        async with self._replacing:
            if len(await self.scheduler.ncores()) == 1:
                self._result_holder = await ResultHolder(self)
            # Retiring fails if all the other workers are retiring too.
            while not await self._retire(self.worker_address):
                self._result_holder = self._result_holder or await ResultHolder(self)
                await asyncio.sleep(_RETRY_SECONDS)
            await self.restart(reason="berth-leftover-gpu-memory")
        # If the new worker needs replacing already, that runs first and reuses the holder.
        async with self._replacing:
            if self._result_holder and await self._retire(self._result_holder.address):
                await self._result_holder.close()
                self._result_holder = None

    def close_gracefully(self, reason: str = "nanny-close-gracefully") -> None:
        # A retired worker may find that the scheduler has forgotten it, and ask the nanny to close.
        if not (self._replacing.locked() and reason == _internals.FORGOTTEN_BY_SCHEDULER):
            super().close_gracefully(reason)


def _resources() -> dict[str, int]:
    client = Client()
    job = client.job(os.environ["BERTH_JOB_ID"])
    capacities = [gpu.memory_capacity or 0 for gpu in client.gpus() if gpu.uuid in job.gpu_uuids]
    return {"GPU": len(capacities), "GPU_MEMORY": job.gpu_mem or min(capacities)}


async def _start(rapids: Rapids, options: dict[str, Any]) -> Nanny:
    resources = _resources()
    plugins = Setup(rapids, resources["GPU_MEMORY"]), Reclaimer(may_replace=not rapids.pooled)
    options["plugins"] = (*options.get("plugins", ()), *plugins)
    options["resources"] = (
        resources
        | dask.config.get("distributed.worker.resources", {})
        | (options.get("resources") or {})
    )
    nanny = ReplacingNanny(**options)
    await check_scheduler(nanny.scheduler_addr, nanny.connection_args, nanny.death_timeout)
    return await nanny


def _explain(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(error) if isinstance(error, Error) else f"a Dask worker cannot start: {error!r}"


def _restore_signals() -> None:
    """A forked worker would otherwise ignore SIGTERM, and pass it on to the nanny's loop."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


async def _serve(rapids: Rapids, options: dict[str, Any], reporter: int) -> int:
    serving = asyncio.current_task()
    assert serving
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
    os.register_at_fork(after_in_child=_restore_signals)
    try:
        nanny = await _start(rapids, options)
    except Exception as error:
        os.write(reporter, _explain(error).encode(errors="replace"))
        return 1
    os.write(reporter, READY)
    if not options.get("silence_logs"):
        print(f"berth: worker at {nanny.worker_address}", file=sys.stderr)
    try:
        await nanny.finished()
    finally:
        if nanny.status != Status.closed:
            await nanny.close()
    return 0


def main() -> int:
    settings, reporter = map(int, os.environ.pop(DESCRIPTORS_VARIABLE).split())
    os.set_inheritable(reporter, False)
    with open(settings, "rb") as file:
        config, rapids, options = pickle.load(file)
    dask.config.update(dask.config.config, config)
    level = options.get("silence_logs") or logging.NOTSET
    with silence_logging_cmgr(level), contextlib.suppress(asyncio.CancelledError):
        return asyncio.run(_serve(rapids, options, reporter))
    return 0


if __name__ == "__main__":
    sys.exit(main())
