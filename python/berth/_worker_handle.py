"""The executor's side of one lease and its worker. _channel.py describes their messages."""

import contextlib
import dataclasses
import enum
import json
import os
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from ._batch import RECALL_SECONDS, Backlog, Batch, Task, read_failure
from ._channel import LARGEST_BATCH, SETTINGS_VARIABLE, Channel
from ._errors import BrokenPool, WorkerDied
from ._functions import label
from ._lease import Lease, describe_end
from ._record_buffer import RecordBuffer

# Buffers larger than _KEPT_BYTES are given back when _TRIM_BATCHES batches in a row have used less
# than half of them, or when the worker has had nothing to do for _TRIM_SECONDS.
_KEPT_BYTES = 2 << 20
_TRIM_BATCHES = 8
_TRIM_SECONDS = 2.0


@dataclasses.dataclass(frozen=True)
class WorkerSpec:
    """The lease options and the setup that every worker of an executor shares."""

    options: list[str]
    fresh: bool
    initializer: Callable[..., object] | None
    initargs: tuple[Any, ...]


class Phase(enum.Enum):
    QUEUED = "waits for the lease"
    NO_WORKER = "has the lease, but no worker"
    STARTING = "runs the initializer"
    IDLE = "has a worker that waits for a batch"
    BUSY = "has a worker with a batch"
    EXITING = "has a worker that is exiting"
    CLOSING = "is giving the lease back"


class WorkerHandle:
    def __init__(self, spec: WorkerSpec, backlog: Backlog) -> None:
        self.phase = Phase.QUEUED
        self.was_ready = False
        self.failure: BrokenPool | None = None  # This says why a worker could not start.
        self.idle_since: float | None = None
        self.trim_at: float | None = None
        self.batch = Batch()
        # A task that a restart interrupted runs again here, because this lease has been enlarged.
        self.interrupted: Task | None = None
        self._spec = spec
        self._backlog = backlog
        self._server_pid = 0
        self._buffer_bytes = self._small_batches = 0

        with contextlib.ExitStack() as resources:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            resources.enter_context(ours).settimeout(None)
            with theirs:
                permits, self._permit_input = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
                resources.callback(os.close, permits)
                resources.callback(os.close, self._permit_input)
                tasks = resources.enter_context(
                    contextlib.closing(RecordBuffer.create(to_worker=True))
                )
                results = resources.enter_context(contextlib.closing(RecordBuffer.create()))
                self.channel = Channel(ours, permits, tasks, results)
                self.lease = self._request_lease(
                    [theirs.fileno(), permits, *tasks.fds, *results.fds]
                )
            self._resources = resources.pop_all()

    def _request_lease(self, fds: list[int]) -> Lease:
        settings = {
            "fds": fds,
            "fresh": self._spec.fresh,
            "pythonpath": os.environ.get("PYTHONPATH"),
            "shunned": [],  # The server lists here the packages that start CUDA on import.
        }
        env = {
            SETTINGS_VARIABLE: json.dumps(settings),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        # With -P, a file in the current folder cannot shadow a standard module.
        python = [sys.executable, "-P"] if sys.version_info >= (3, 11) else [sys.executable]
        # The command names the function, so that `auto` learns a size for each function.
        command = [*python, "-m", "berth._server", label(self._backlog.tasks[0][1])]
        return Lease(self._spec.options, command, env=env, fds=fds)

    def start_worker(self) -> None:
        tasks, spec = self.channel.tasks, self._spec
        tasks.pinned = frozenset()
        tasks.rewind()
        self.channel.results.clear()
        try:
            tasks.append((sys.path, sys.argv, tasks.pack((spec.initializer, spec.initargs))))
        except Exception as error:
            raise BrokenPool(f"the initializer cannot be pickled: {error}") from error
        self.channel.send("fork", self._server_pid)
        self.phase = Phase.STARTING

    def dispatch(self, most: int) -> None:
        if self.interrupted:
            self._backlog.put_back([self.interrupted])
            self.interrupted, most = None, 1
        self.batch = self._backlog.take(self.channel.tasks, 1 if self._spec.fresh else most)
        if self.batch.tasks:
            os.write(self._permit_input, bytes(len(self.batch.tasks)))
            self.phase = Phase.BUSY

    def recall(self) -> None:
        """Take back the tasks that have not started, and deliver those known to have ended."""
        tasks = self.batch.tasks
        self.batch.recall_at = None
        begun = len(tasks) - self.channel.take_permits(LARGEST_BATCH)
        self._backlog.put_back(tasks[begun:])
        del tasks[begun:]
        self.batch.deliver(self.channel.results, begun - 1)

    def recall_late(self) -> None:
        """Recall an overdue batch, so that a long task delays no other task or result."""
        self.recall()
        if self.batch.tasks:
            self._backlog.learn(self.batch, RECALL_SECONDS * len(self.batch.tasks))
        elif self.phase is Phase.BUSY:
            self.phase = Phase.IDLE

    def _abandon(self) -> Task | None:
        """Clear the batch of a worker that will not finish it. Return the interrupted task."""
        self.recall()
        tasks, self.batch = self.batch.tasks, Batch()
        return tasks[-1] if tasks else None

    def handle_message(self) -> bool:
        """Handle one message, and return whether there was one."""
        message = self.channel.receive(socket.MSG_DONTWAIT)
        match message:
            case "done" | "spent" as word, seconds if self.phase is Phase.BUSY:
                self._finish_batch(seconds)
                self.phase = Phase.IDLE if word == "done" else Phase.EXITING
                self._plan_trim()
            case _ if self.phase is Phase.CLOSING:
                pass
            case ("stopping",):
                self.interrupted = self._abandon() or self.interrupted
                self.phase = Phase.QUEUED
            case "hello", pid:
                self.interrupted = self._abandon() or self.interrupted
                self._server_pid = pid
                self.phase = Phase.NO_WORKER
            case ("ready",) if self.phase is Phase.STARTING:
                self.was_ready = True
                self.channel.tasks.pinned = frozenset(next(self.channel.results.read(), ()))
                self.phase = Phase.IDLE
                self._plan_trim()
            case ("broken",) if self.phase is Phase.STARTING:
                error = read_failure(self.channel.results, *next(self.channel.results.read()))
                self._give_up(f"the initializer failed: {error!r}", error)
            case "died", ending if self.phase is Phase.STARTING:
                self._give_up(f"while it was starting, a worker {ending}")
            case "died", ending:
                self.phase = Phase.NO_WORKER
                self._fail(self._abandon(), f"the worker that ran this task {ending}")
                self._plan_trim()
        return bool(message)

    def _give_up(self, reason: str, cause: BaseException | None = None) -> None:
        """Give back a lease under which a worker could not start."""
        self.failure = BrokenPool(reason)
        self.failure.__cause__ = cause
        if self.interrupted:
            self._backlog.put_back([self.interrupted])
            self.interrupted = None
        self.release()

    def _plan_trim(self) -> None:
        """Note how much of the buffers the worker has used since the last call."""
        tasks, results = self.channel.tasks, self.channel.results
        used = tasks.moved + results.moved
        tasks.moved = results.moved = 0
        self._buffer_bytes = max(self._buffer_bytes, used)
        if self._buffer_bytes > _KEPT_BYTES:
            self._small_batches = self._small_batches + 1 if used < self._buffer_bytes / 2 else 0
            self.trim_at = time.monotonic() + _TRIM_SECONDS
            if self._small_batches >= _TRIM_BATCHES:
                self.trim()

    def trim(self) -> None:
        """Give back the buffers' memory. If they are in use, _plan_trim() comes again later."""
        self.trim_at = None
        if self.phase in (Phase.IDLE, Phase.EXITING, Phase.NO_WORKER):
            self._buffer_bytes = self._small_batches = 0
            self.channel.tasks.trim()
            self.channel.results.trim()
            self.channel.send("trim")

    def _finish_batch(self, seconds: float) -> None:
        self.batch.deliver(self.channel.results, len(self.batch.tasks))
        if self.batch.delivered < len(self.batch.tasks):
            self.recall()
        self._backlog.learn(self.batch, seconds)
        self.batch = Batch()

    @staticmethod
    def _fail(task: Task | None, message: str) -> None:
        if task:
            task[0].set_exception(WorkerDied(message))

    def release(self) -> None:
        """Tell an idle worker to exit, which gives the lease back."""
        self.channel.socket.shutdown(socket.SHUT_WR)
        if self.phase is Phase.QUEUED:
            self.lease.withdraw()
        self.phase = Phase.CLOSING

    def kill(self) -> None:
        """End the lease, whatever the worker is doing."""
        self.lease.stop()
        self.phase = Phase.CLOSING

    def close(self) -> None:
        """Wait for the lease to end, and fail the task that ended with it."""
        ending = describe_end(self.lease.wait())
        task = self._abandon() or self.interrupted
        self._fail(task, f"the worker's lease ended before this task did: its command {ending}")
        self._resources.close()
