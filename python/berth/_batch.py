"""Groups an executor's waiting tasks into batches, and delivers their outcomes to the futures."""

import collections
import contextlib
import itertools
import time
from collections.abc import Callable
from concurrent.futures import Future
from types import FunctionType
from typing import Any

from ._channel import LARGEST_BATCH
from ._errors import Error, RemoteTraceback
from ._functions import HEAVY_BYTES, FunctionCache, HeavyFunctionWarning
from ._future import reset_to_pending
from ._record_buffer import Pickled, RecordBuffer

Task = tuple[Future[Any], Callable[..., Any], tuple[Any, ...], dict[str, Any]]

# A batch is sized to last BATCH_SECONDS. Its unstarted tasks are recalled after RECALL_SECONDS.
BATCH_SECONDS = 0.002
RECALL_SECONDS = 0.02

_BATCH_BYTES = 1 << 20
_MOST_KINDS = 256


def _kind(function: Callable[..., Any]) -> int:
    """Return a key that all closures of one definition share. A collision costs only a recall."""
    if type(function) is FunctionType:
        return id(function.__code__)
    return hash((type(function), str(getattr(function, "__name__", ""))))


def read_failure(results: RecordBuffer, pickled: Pickled | None, trace: str) -> BaseException:
    """Rebuild a worker's exception, or describe one that cannot be pickled or unpickled."""
    error = None
    with contextlib.suppress(Exception):
        error = results.unpack(pickled) if pickled else None
    if not isinstance(error, BaseException):
        error = Error(f"the task raised what cannot be pickled: {trace.splitlines()[-1]}")
    error.__cause__ = RemoteTraceback(f"\n{trace.rstrip()}")
    return error


class Batch:
    """Tasks that a worker has been given. It runs them in order."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.kinds: set[int] = set()
        self.delivered = 0
        self.recall_at: float | None = None

    def deliver(self, results: RecordBuffer, finished: int) -> None:
        """Resolve the futures of the first `finished` tasks."""
        if finished <= self.delivered:
            return
        outcomes = itertools.islice(results.read(), self.delivered, finished)
        for task, (pickled, trace) in zip(self.tasks[self.delivered :], outcomes, strict=False):
            self.delivered += 1
            if trace is not None:
                task[0].set_exception(read_failure(results, pickled, trace))
                continue
            try:
                value = results.unpack(pickled)
            except Exception as error:
                task[0].set_exception(error)
            else:
                task[0].set_result(value)


class Backlog:
    """The waiting tasks. Any thread may append one, but only the pool's thread may do more.

    Tasks share a batch only once their function has proved quick.
    """

    def __init__(self) -> None:
        self.tasks: collections.deque[Task] = collections.deque()
        self._quick: set[int] = set()
        self._size = 1
        self._functions = FunctionCache()
        self._warning = HeavyFunctionWarning()

    def __len__(self) -> int:
        """Cancelled tasks count until they reach the front."""
        while self.tasks and self.tasks[0][0].cancelled():
            self.tasks.popleft()[0].set_running_or_notify_cancel()
        return len(self.tasks)

    def take(self, buffer: RecordBuffer, most: int) -> Batch:
        """Write the next batch into the buffer. A task that cannot be pickled fails here."""
        batch = Batch()
        records: list[tuple[Pickled | None, Pickled]] = []
        function: Callable[..., Any] | None = None
        shared: Pickled | None = None
        quick = False
        moved = buffer.moved
        buffer.rewind()
        for _ in range(min(self._size, most)):
            if records and self.tasks[0][1] is not function:
                kinds = batch.kinds | {_kind(self.tasks[0][1])}
                if not kinds <= self._quick:
                    break
            task = future, callee, arguments, keywords = self.tasks.popleft()
            if not future.set_running_or_notify_cancel():
                continue
            try:
                if callee is not function:
                    shared = self._share(callee, buffer)
                    function = callee
                    batch.kinds.add(_kind(callee))
                    quick = batch.kinds <= self._quick
                call = buffer.pack((None if shared else callee, arguments, keywords))
            except Exception as error:
                future.set_exception(error)
                continue
            records.append((shared, call))
            batch.tasks.append(task)
            if not quick or buffer.packed > _BATCH_BYTES:
                break
        buffer.append(records)
        if records and buffer.moved - moved >= HEAVY_BYTES:
            self._warning.note_heavy_batch(batch.tasks[-1][1], buffer)
        if len(records) > 1:
            batch.recall_at = time.monotonic() + RECALL_SECONDS
        return batch

    def _share(self, function: Callable[..., Any], buffer: RecordBuffer) -> Pickled | None:
        """Pickle a plain function once for many tasks. Other callables may have their own state."""
        return self._functions.pack(function, buffer) if type(function) is FunctionType else None

    def put_back(self, tasks: list[Task]) -> None:
        """Return tasks to the front, where they can be cancelled again."""
        for future, *_ in tasks:
            reset_to_pending(future)
        self.tasks.extendleft(reversed(tasks))

    def learn(self, batch: Batch, seconds: float) -> None:
        """Size the next batches by how long this one took."""
        count = len(batch.tasks)
        fits = int(BATCH_SECONDS * count / max(seconds, 1e-9))
        if len(self._quick) > _MOST_KINDS:
            self._quick.clear()
        if fits < 2:
            self._quick -= batch.kinds
        else:
            self._quick |= batch.kinds
        self._size = max(1, min(fits, max(self._size, 2 * count), LARGEST_BATCH))

    def cancel_all(self) -> None:
        while self.tasks:
            future = self.tasks.popleft()[0]
            future.cancel()
            future.set_running_or_notify_cancel()

    def fail_all(self, error: Callable[[], BaseException]) -> None:
        while self.tasks:
            future = self.tasks.popleft()[0]
            if future.set_running_or_notify_cancel():
                future.set_exception(error())
