"""Plugins that run in each worker: one sets it up, and one takes back what its tasks leave."""

import concurrent.futures
import dataclasses
import time
from typing import Any

from distributed import Worker, WorkerPlugin
from distributed.protocol import pickle

from .._lease import log
from .._memory import Meter
from .._worker import add_cause
from ._rapids import Rapids

_HOST_PACKAGES = {"builtins", "datetime", "decimal", "numpy", "pandas", "pathlib", "scipy"}
_MOST_OBJECTS_TO_INSPECT = 10_000

# While tasks make results on the GPU, memory grows with each. Collecting every time would be slow.
_WORK_PER_CLEANUP = 10

_STILL_RUNNING = ("long-running", "cancelled", "resumed", "executing")


def _is_host_value(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    return package in _HOST_PACKAGES or (package == "torch" and getattr(value, "is_cpu", False))


def may_hold_gpu_memory(result: object) -> bool:
    """False only for what is known to lie wholly on the host."""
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
    """Begins no task. The scheduler gives them to others when their worker retires."""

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

    The ledger does not say who holds what. So growth is put down to a new result if that may live
    on the GPU, and once all such results are gone, memory must be back where it began.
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
        self._bare, self._with_results = Meter(), Meter()
        self._refusals = Meter()  # apart, as any reading marks the refusals so far as seen

    @property
    def _meter(self) -> Meter:
        return self._with_results if self._on_gpu else self._bare

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "memory":
            self._note_result(key)
        elif start == "memory":
            self._on_gpu.discard(key)

        if finish == "executing":
            if not self._running:
                self._refusals.allocated()
                self._keep_what_came_between_tasks()
            self._running.add(key)
        elif key in self._running and finish not in _STILL_RUNNING:
            self._running.remove(key)
            if finish == "error":
                self._explain_refusal(self._worker.state.tasks[key])
            if not self._running:
                self._reclaim()

    def _note_result(self, key: Any) -> None:
        if not self._with_results.allocated():
            return
        if key in self._worker.state.actors or may_hold_gpu_memory(self._worker.data[key]):
            self._on_gpu.add(key)
            self._has_new_results = True

    def _keep_what_came_between_tasks(self) -> None:
        """Imports, plugins and Client.run would load the same again in a new worker."""
        if not self._has_new_results and self._with_results.allocated() > self._last_reading:
            self._meter.keep()

    def _explain_refusal(self, task: Any) -> None:
        """The exception is pickled by now, but not yet sent."""
        if cause := self._refusals.refusal():
            error = pickle.loads(task.exception.data)
            add_cause(error, cause)
            task.exception.data = pickle.dumps(error)

    def _reclaim(self) -> None:
        if not (self._on_gpu and self._has_new_results):
            self._has_new_results = False
            if not self._meter.reclaim() and self._can_be_replaced():
                self._give_up()
        elif (began := time.monotonic()) >= self._next_cleanup:
            self._has_new_results = False
            self._with_results.keep()
            self._next_cleanup = began + (time.monotonic() - began) * _WORK_PER_CLEANUP
        self._last_reading = self._with_results.allocated()

    def _can_be_replaced(self) -> bool:
        """Actors cannot be handed over, and what is arriving holds memory before it is a result."""
        state = self._worker.state
        return self._may_replace and not state.actors and not state.transfer_incoming_count

    def _give_up(self) -> None:
        worker = self._worker
        log.warning("berth: a task left GPU memory in Dask worker %s; replacing it", worker.name)
        self._may_replace = False
        worker.executors.update(dict.fromkeys(worker.executors, StalledExecutor()))
        worker.loop.add_callback(worker.rpc(worker.nanny).replace)
