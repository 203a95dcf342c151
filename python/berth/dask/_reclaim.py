"""Two worker plugins. One sets a worker up, and one reclaims the GPU memory that tasks leave."""

import asyncio
from collections.abc import Callable
from typing import Any

from distributed import Worker, WorkerPlugin

from .._lease import log
from .._memory import Meter
from .._worker import add_cause
from . import _internals
from ._leaks import Accounts, may_hold_gpu_memory
from ._rapids import Rapids

_POLL_SECONDS = 0.01
_QUIET_WAIT_SECONDS = 10  # A longer wait for running tasks is explained in the log.


class Setup(WorkerPlugin):
    name = "berth-setup"

    def __init__(self, rapids: Rapids, memory: int) -> None:
        self._rapids = rapids
        self._memory = memory

    def setup(self, worker: Worker) -> None:
        self._rapids.apply(worker.name, self._memory)


class Reclaimer(WorkerPlugin):
    """Looks for a leak when the last running task ends, or the last one that holds the GPU.

    No task starts until the worker is known to be clean. Memory that remains may belong to a task
    or a transfer that is still under way, so the verdict then waits for those to end.
    """

    name = "berth-reclaimer"

    def __init__(self, *, may_replace: bool) -> None:
        self._may_replace = may_replace

    def setup(self, worker: Worker) -> None:
        self._worker = worker
        self._accounts = Accounts()
        # Refusals need their own meter, because every reading marks the earlier refusals as seen.
        self._refusals = Meter()
        self._arrivals = Meter()  # Another thread may read this one.
        self._running: set[object] = set()
        self._holding_gpu: set[object] = set()
        self._transfers = 0
        self._inspection: asyncio.Task[None] | None = None
        self._fetched_sizes: dict[int, int] = {}  # These are bytes on the GPU, by a value's id.
        _internals.wrap_unpickling(self._measure)
        _internals.supervise_tasks(worker, self._await_verdict, self._task_began, self._task_ended)
        _internals.watch_transfers(worker, self._transfer_began, self._transfer_ended)

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "memory":
            self._note_result(key)
        elif start == "memory":
            if self._accounts.drop_result(key) and not self._running:
                self._accept_idle_growth()
                self._inspect_soon()
        elif finish == "error" and key in self._running:
            self._explain_refusal(key)

    def _note_result(self, key: Any) -> None:
        if not self._accounts.uses_gpu():
            return
        if key in _internals.actor_keys(self._worker):
            self._accounts.add_result(key, None)
        elif may_hold_gpu_memory(result := _internals.stored_result(self._worker, key)):
            self._accounts.add_result(key, self._fetched_sizes.pop(id(result), None))

    def _measure(self, unpickle: Callable[[], object], size_in_transit: int) -> object:
        """Note what a fetched value takes on the GPU, so that it hides no leak."""
        if not self._transfers:
            return unpickle()
        caches_are_empty = bool(self._inspection)
        before = self._arrivals.allocated()
        value = unpickle()
        growth = self._arrivals.allocated() - before
        # A value that came out of a framework's cache may pin a block of any size.
        if growth >= (0 if caches_are_empty else size_in_transit):
            self._fetched_sizes[id(value)] = growth
        return value

    def _explain_refusal(self, key: Any) -> None:
        if cause := self._refusals.refusal():
            _internals.edit_exception(self._worker, key, lambda error: add_cause(error, cause))

    def _accept_idle_growth(self) -> None:
        if not (self._running or self._transfers or self._inspection):
            self._accounts.accept_growth()

    def _transfer_began(self) -> None:
        self._accept_idle_growth()
        self._transfers += 1

    def _transfer_ended(self) -> None:
        self._transfers -= 1
        if not self._transfers:
            self._fetched_sizes.clear()

    def _task_began(self, key: Any) -> None:
        resources = _internals.held_resources(self._worker, key)
        holds_gpu = resources.get("GPU") or resources.get("GPU_MEMORY")
        self._accept_idle_growth()
        if not self._running:
            self._refusals.allocated()
        if not self._running or (holds_gpu and not self._holding_gpu):
            self._accounts.accept_results()
        self._running.add(key)
        if holds_gpu:
            self._holding_gpu.add(key)

    def _task_ended(self, key: Any) -> None:
        was_last_on_gpu = self._holding_gpu == {key}
        self._running.discard(key)
        self._holding_gpu.discard(key)
        if was_last_on_gpu or not self._running:
            self._inspect_soon()

    def _inspect_soon(self) -> None:
        self._inspection = self._inspection or asyncio.create_task(self._inspect())

    async def _await_verdict(self) -> None:
        while self._inspection:
            await asyncio.wait([self._inspection])

    async def _inspect(self) -> None:
        if await self._has_leak():
            log.warning(
                "berth: a task left GPU memory in Dask worker %s; replacing it", self._worker.name
            )
            _internals.call_nanny(self._worker, "replace")
            await asyncio.Event().wait()  # The scheduler reassigns the waiting tasks.
        self._inspection = None

    async def _has_leak(self) -> bool:
        """Return whether the worker has a leak that replacing it would cure."""
        if self._accounts.reclaim() or not self._can_be_replaced():
            return False
        warning = asyncio.get_running_loop().call_later(_QUIET_WAIT_SECONDS, self._explain_wait)
        try:
            while self._running or self._transfers:
                await asyncio.sleep(_POLL_SECONDS)
                if not self._can_be_replaced():
                    return False
        finally:
            warning.cancel()
        return not self._accounts.reclaim(again=True)

    def _can_be_replaced(self) -> bool:
        """An actor cannot be moved, and a seceded task may be waiting for this worker's tasks."""
        worker = self._worker
        is_tied = _internals.actor_keys(worker) or _internals.has_seceded_task(worker)
        return self._may_replace and not is_tied

    def _explain_wait(self) -> None:
        log.warning(
            "berth: Dask worker %s may have leaked GPU memory, and starts no task until %s ends",
            self._worker.name,
            ", ".join(map(str, self._running)) or "a transfer",
        )
