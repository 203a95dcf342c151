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
from distributed import Nanny

from .._client import Client
from .._errors import Error
from .._lease import log, survive_slurm_warnings
from . import _internals
from ._connect import check_scheduler
from ._holder import ResultHolder
from ._internals import Status
from ._ports import Ports
from ._rapids import Rapids
from ._reclaim import Reclaimer, Setup
from ._seats import Seat
from ._workers import DESCRIPTORS_VARIABLE, READY

_RETRY_SECONDS = 0.2


class ReplacingNanny(Nanny):
    """Replaces its worker on request. The successor has the same name and address."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.handlers["replace"] = self._replace_soon
        self._options = options
        self._ports = Ports(options.get("worker_port"))
        self._holder: ResultHolder | None = None
        self._replacing = asyncio.Lock()
        self._requests = 0
        self._has_worker = asyncio.Event()

    async def instantiate(self) -> Any:
        is_first = self.process is None
        if not is_first and self.status == Status.init:
            return Status.failed  # Older Dask would restart a crashing first worker for ever.
        self._has_worker.clear()
        with self._ports.for_worker() as ports:
            _internals.set_worker_options(self, port=ports)
            status = await super().instantiate()
        if status == Status.running:
            self._ports.keep(self.worker_address)
            self._has_worker.set()
        elif is_first:
            raise Error("a Dask worker died as it started; check its output, preloads and imports")
        return status

    def close_gracefully(self, reason: str = "nanny-close-gracefully") -> None:
        # A retired worker may find that the scheduler has forgotten it, and ask the nanny to close.
        if not (self._replacing.locked() and reason == _internals.FORGOTTEN_BY_SCHEDULER):
            super().close_gracefully(reason)

    async def close(self, *args: Any, **options: Any) -> Any:
        # Dask would wait for a starting worker, and a successor has no time limit.
        if (pid := self.pid) and not self._has_worker.is_set():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        _internals.forget_exited_worker(self)
        return await super().close(*args, **options)

    def _replace_soon(self) -> None:
        self._requests += 1
        _internals.run_in_background(self, self._replace)

    async def _replace(self) -> None:
        address = self._options.get("contact_address") or self.worker_address
        try:
            async with self._replacing, Seat(self, address) as seat:
                self._requests -= 1
                while not await seat.retire(address):
                    await self._offer_holder()
                await self._start_successor()
                await self._dismiss_holder(seat)
        except Exception as error:
            # The worker starts no more tasks, so it must not stay in the cluster.
            log.warning("berth: cannot replace Dask worker %s, so it ends: %r", self.name, error)
            await self.close(reason="berth-replacement-failed")

    async def _offer_holder(self) -> None:
        """Give the worker's results somewhere to go, as no other worker takes them."""
        if self._holder and self._holder.status != Status.closed:
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            folder = self._options.get("local_directory")
            self._holder = await ResultHolder(self, self._ports.for_holder(), folder)

    async def _start_successor(self) -> None:
        """Wait for as long as the scheduler answers. A nanny restarts a worker that has exited."""
        _internals.drop_death_timeout(self)
        self._has_worker.clear()
        with contextlib.suppress(asyncio.TimeoutError):  # A process can be slow to leave its GPU.
            await self.kill(reason="berth-leftover-gpu-memory")
        while not self._has_worker.is_set():
            await _internals.registered_workers(self)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._has_worker.wait(), 1)

    async def _dismiss_holder(self, seat: Seat) -> None:
        while self._holder:
            if await seat.retire(self._holder.address):
                _internals.run_in_background(self, self._holder.leave)
                self._holder = None
            elif self._requests:  # The successor has leaked already, and needs the holder too.
                return
            else:
                await asyncio.sleep(_RETRY_SECONDS)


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
    await check_scheduler(*_internals.scheduler_connection(nanny))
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
    survive_slurm_warnings()
    with open(settings, "rb") as file:
        config, rapids, options = pickle.load(file)
    dask.config.update(dask.config.config, config)
    level = options.get("silence_logs") or logging.NOTSET
    with _internals.silence_logging_cmgr(level), contextlib.suppress(asyncio.CancelledError):
        return asyncio.run(_serve(rapids, options, reporter))
    return 0


if __name__ == "__main__":
    sys.exit(main())
