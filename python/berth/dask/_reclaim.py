"""Two worker plugins. One sets a worker up, and one reclaims the GPU memory that tasks leave."""

import concurrent.futures
import dataclasses
import time
from typing import Any

from distributed import Worker, WorkerPlugin

from .._lease import log
from .._memory import Meter
from .._worker import add_cause
from . import _internals
from ._rapids import Rapids

_HOST_PACKAGES = {"builtins", "datetime", "decimal", "numpy", "pandas", "pathlib", "scipy"}
_MOST_OBJECTS_TO_INSPECT = 10_000

# While tasks return results on the GPU, memory grows with each task. A clean-up after each task
# would be slow, so clean-ups are at least this many times their own duration apart.
_CLEANUP_INTERVAL_FACTOR = 10

_STILL_RUNNING = ("long-running", "cancelled", "resumed", "executing")


def _is_host_value(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    return package in _HOST_PACKAGES or (package == "torch" and getattr(value, "is_cpu", False))


def may_hold_gpu_memory(result: object) -> bool:
    """Return False only if the result is known to lie wholly in host memory."""
    pending = [result]
    for _ in range(_MOST_OBJECTS_TO_INSPECT):
        if not pending:
            return False
        value = pending.pop()
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple | set | frozenset):
            pending += value
        elif dataclasses.is_dataclass(value):
            pending += (getattr(value, field.name, None) for field in dataclasses.fields(value))
        elif callable(value) or not _is_host_value(value):
            return True
    return True


class StalledExecutor(concurrent.futures.Executor):
    """Starts no task. The scheduler reassigns the tasks when their worker retires."""

    def submit(self, *_: Any, **__: Any) -> "concurrent.futures.Future[Any]":
        return concurrent.futures.Future()


class Setup(WorkerPlugin):
    name = "berth-setup"

    def __init__(self, rapids: Rapids, memory: int) -> None:
        self._rapids = rapids
        self._memory = memory

    def setup(self, worker: Worker) -> None:
        self._rapids.apply(worker.name, self._memory)


class Reclaimer(WorkerPlugin):
    """Reads the ledger whenever a task ends and no other is running.

    The ledger does not say which object holds which memory. The plugin therefore attributes growth
    to a new result if that result may be on the GPU. Once all such results are gone, memory must be
    back at its baseline.
    """

    name = "berth-reclaimer"

    def __init__(self, *, may_replace: bool) -> None:
        self._may_replace = may_replace
        self._running: set[object] = set()
        self._on_gpu: set[object] = set()
        self._has_new_results = False
        self._next_cleanup = 0.0
        self._last_reading = 0

    def setup(self, worker: Worker) -> None:
        self._worker = worker
        self._without_results, self._with_results = Meter(), Meter()
        # Refusals need their own meter, because every reading marks the earlier refusals as seen.
        self._refusals = Meter()

    @property
    def _meter(self) -> Meter:
        return self._with_results if self._on_gpu else self._without_results

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "memory":
            self._note_result(key)
        elif start == "memory":
            self._on_gpu.discard(key)

        if finish == "executing":
            if not self._running:
                self._refusals.allocated()
                self._accept_growth_between_tasks()
            self._running.add(key)
        elif key in self._running and finish not in _STILL_RUNNING:
            self._running.remove(key)
            if finish == "error":
                self._explain_refusal(key)
            if not self._running:
                self._reclaim()

    def _note_result(self, key: Any) -> None:
        if not self._with_results.allocated():
            return
        if key in _internals.actor_keys(self._worker) or may_hold_gpu_memory(
            self._worker.data[key]
        ):
            self._on_gpu.add(key)
            self._has_new_results = True

    def _accept_growth_between_tasks(self) -> None:
        """Keep what imports, plugins and Client.run allocated. A new worker would do the same."""
        if not self._has_new_results and self._with_results.allocated() > self._last_reading:
            self._meter.set_baseline()

    def _explain_refusal(self, key: Any) -> None:
        if cause := self._refusals.refusal():
            _internals.edit_exception(self._worker, key, lambda error: add_cause(error, cause))

    def _reclaim(self) -> None:
        if not (self._on_gpu and self._has_new_results):
            self._has_new_results = False
            if not self._meter.reclaim() and self._can_be_replaced():
                self._request_replacement()
        elif (began := time.monotonic()) >= self._next_cleanup:
            self._has_new_results = False
            self._with_results.set_baseline()
            self._next_cleanup = began + (time.monotonic() - began) * _CLEANUP_INTERVAL_FACTOR
        self._last_reading = self._with_results.allocated()

    def _can_be_replaced(self) -> bool:
        """Actors cannot be moved, and incoming data holds memory before it counts as a result."""
        busy = _internals.actor_keys(self._worker) or _internals.is_receiving_data(self._worker)
        return self._may_replace and not busy

    def _request_replacement(self) -> None:
        worker = self._worker
        log.warning("berth: a task left GPU memory in Dask worker %s; replacing it", worker.name)
        self._may_replace = False
        worker.executors.update(dict.fromkeys(worker.executors, StalledExecutor()))
        worker.loop.add_callback(worker.rpc(worker.nanny).replace)
