"""A lease's command: Dask's nanny, which can also replace its worker without losing a result."""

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
from ._rapids import Rapids
from ._reach import reach
from ._reclaim import Reclaimer, Setup, StalledExecutor
from ._workers import DESCRIPTORS_VARIABLE, READY

_RETRY_SECONDS = 0.2


class Locum(Worker):
    """Holds results, still serialized, while the only worker is replaced. It runs nothing."""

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
        self.rpc.deserialize = False

    async def plugin_add(self, *_: object, **__: object) -> Any:
        """A user's plugin could take GPU memory in the nanny, where it would stay."""
        return {"status": "OK"}


class ReplacingNanny(Nanny):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.handlers["replace"] = self._replace_soon
        self._replacing = asyncio.Lock()
        self._locum: Locum | None = None

    def _replace_soon(self) -> None:
        self._ongoing_background_tasks.call_soon(self._replace)

    async def _retire(self, address: str) -> bool:
        """Whether the worker is gone from the scheduler, with its results held elsewhere."""
        await self.scheduler.retire_workers(workers=[address], close_workers=False, remove=True)
        return address not in await self.scheduler.ncores()

    async def _replace(self) -> None:
        async with self._replacing:
            if len(await self.scheduler.ncores()) == 1:
                self._locum = await Locum(self)
            while not await self._retire(self.worker_address):  # the others are retiring too
                self._locum = self._locum or await Locum(self)
                await asyncio.sleep(_RETRY_SECONDS)
            await self.restart(reason="berth-leftover-gpu-memory")
        # If the successor is spent already, the locum stays for that replacement too.
        async with self._replacing:
            if self._locum and await self._retire(self._locum.address):
                await self._locum.close()
                self._locum = None

    def close_gracefully(self, reason: str = "nanny-close-gracefully") -> None:
        # A retired worker may notice that the scheduler has forgotten it, and ask us to close too.
        if not (self._replacing.locked() and reason == "worker-heartbeat-missing"):
            super().close_gracefully(reason)


def _resources() -> dict[str, int]:
    client = Client()
    job = client.job(os.environ["BERTH_JOB_ID"])
    cards = [gpu.memory_capacity or 0 for gpu in client.gpus() if gpu.uuid in job.gpu_uuids]
    return {"GPU": len(cards), "GPU_MEMORY": job.gpu_mem or min(cards)}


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
    await reach(nanny.scheduler_addr, nanny.connection_args, nanny.death_timeout)
    return await nanny


def _explain(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(error) if isinstance(error, Error) else f"a Dask worker cannot start: {error!r}"


async def _serve(rapids: Rapids, options: dict[str, Any], reporter: int) -> int:
    serving = asyncio.current_task()
    assert serving
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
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
