"""One of an executor's leases, as the caller sees it. The conversation is set out in _link.py."""

import contextlib
import dataclasses
import enum
import json
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._batch import RECALL_SECONDS, Backlog, Batch, Task, read_failure
from ._errors import BrokenPool, WorkerDied
from ._lease import Lease, describe_end
from ._link import LARGEST_BATCH, SETTINGS_VARIABLE, Link
from ._spool import Spool


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How to make a worker."""

    options: list[str]
    fresh: bool
    initializer: Callable[..., object] | None
    initargs: tuple[Any, ...]


class Phase(enum.Enum):
    QUEUED = "waits for the lease"
    VACANT = "has the lease, but no worker"
    STARTING = "runs the initializer"
    IDLE = "has a worker that waits for a batch"
    BUSY = "has a worker with a batch"
    SPENT = "has a worker that is exiting"
    CLOSING = "is giving the lease back"


def _label(function: Callable[..., Any]) -> str:
    """Names the work in the lease's command, so that auto learns a size for each kind."""
    function = getattr(function, "func", function)
    named = function if hasattr(function, "__qualname__") else type(function)
    module = named.__module__
    if module == "__main__" and sys.argv:
        module = Path(sys.argv[0]).stem
    return f"{module}:{named.__qualname__}"


class Slot:
    def __init__(self, recipe: Recipe, backlog: Backlog) -> None:
        self.phase = Phase.QUEUED
        self.has_served = False
        self.idle_since: float | None = None
        self.batch = Batch()
        self.interrupted: Task | None = None  # it runs again here, as this lease is the one raised
        self._recipe = recipe
        self._backlog = backlog
        self._server = 0

        with contextlib.ExitStack() as held:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            held.enter_context(ours).settimeout(None)
            with theirs:
                tickets, self._ticket_input = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
                held.callback(os.close, tickets)
                held.callback(os.close, self._ticket_input)
                tasks = held.enter_context(contextlib.closing(Spool.create(to_worker=True)))
                results = held.enter_context(contextlib.closing(Spool.create()))
                self.link = Link(ours, tickets, tasks, results)
                self.lease = self._ask([theirs.fileno(), tickets, *tasks.fds, *results.fds])
            self._held = held.pop_all()

    def _ask(self, fds: list[int]) -> Lease:
        settings = {
            "fds": fds,
            "fresh": self._recipe.fresh,
            "pythonpath": os.environ.get("PYTHONPATH"),
            "shunned": [],
        }
        env = {
            SETTINGS_VARIABLE: json.dumps(settings),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        # With -P, a file in the current folder cannot stand in for a standard module.
        python = [sys.executable, "-P"] if sys.version_info >= (3, 11) else [sys.executable]
        command = [*python, "-m", "berth._server", _label(self._backlog.tasks[0][1])]
        return Lease(self._recipe.options, command, env=env, fds=fds)

    def start_worker(self) -> None:
        tasks, recipe = self.link.tasks, self._recipe
        tasks.rewind()
        self.link.results.clear()
        try:
            tasks.append((sys.path, sys.argv, tasks.pack((recipe.initializer, recipe.initargs))))
        except Exception as error:
            raise BrokenPool(f"the initializer cannot be pickled: {error}") from error
        self.link.send("fork", self._server)
        self.phase = Phase.STARTING

    def dispatch(self, most: int) -> None:
        if self.interrupted:
            self._backlog.put_back([self.interrupted])
            self.interrupted, most = None, 1
        self.batch = self._backlog.take(self.link.tasks, 1 if self._recipe.fresh else most)
        if self.batch.tasks:
            os.write(self._ticket_input, bytes(len(self.batch.tasks)))
            self.phase = Phase.BUSY

    def recall(self) -> None:
        """Take back the tasks that have not begun, and deliver those that have surely ended."""
        tasks = self.batch.tasks
        self.batch.recall_at = None
        begun = len(tasks) - self.link.take_tickets(LARGEST_BATCH)
        self._backlog.put_back(tasks[begun:])
        del tasks[begun:]
        self.batch.deliver(self.link.results, begun - 1)

    def recall_late(self) -> None:
        """A long task must hold up neither the results before it nor the tasks behind it."""
        self.recall()
        if self.batch.tasks:
            self._backlog.learn(self.batch, RECALL_SECONDS * len(self.batch.tasks))
        elif self.phase is Phase.BUSY:
            self.phase = Phase.IDLE

    def _abandon(self) -> Task | None:
        """Clear the batch of a worker that will not finish it. Returns the task that it was in."""
        self.recall()
        tasks, self.batch = self.batch.tasks, Batch()
        return tasks[-1] if tasks else None

    def listen(self) -> bool:
        """Act on one message, if one has come. Raises BrokenPool if no worker can be made."""
        message = self.link.receive(socket.MSG_DONTWAIT)
        match message:
            case "done" | "spent" as word, seconds if self.phase is Phase.BUSY:
                self._finish_batch(seconds)
                self.phase = Phase.IDLE if word == "done" else Phase.SPENT
            case _ if self.phase is Phase.CLOSING:
                pass
            case ("stopping",):
                self.interrupted = self._abandon() or self.interrupted
                self.phase = Phase.QUEUED
            case "hello", pid:
                self.interrupted = self._abandon() or self.interrupted
                self._server = pid
                self.phase = Phase.VACANT
            case ("ready",) if self.phase is Phase.STARTING:
                self.has_served = True
                self.phase = Phase.IDLE
            case ("broken",) if self.phase is Phase.STARTING:
                self.phase = Phase.SPENT
                error = read_failure(self.link.results, *next(self.link.results.read()))
                raise BrokenPool(f"the initializer failed: {error!r}") from error
            case "died", ending:
                was_starting = self.phase is Phase.STARTING
                self.phase = Phase.VACANT
                if was_starting:
                    raise BrokenPool(f"while it was starting, a worker {ending}")
                self._fail(self._abandon(), f"the worker that ran this task {ending}")
        return bool(message)

    def _finish_batch(self, seconds: float) -> None:
        self.batch.deliver(self.link.results, len(self.batch.tasks))
        if self.batch.delivered < len(self.batch.tasks):
            self.recall()
        self._backlog.learn(self.batch, seconds)
        self.batch = Batch()

    @staticmethod
    def _fail(task: Task | None, message: str) -> None:
        if task:
            task[0].set_exception(WorkerDied(message))

    def hang_up(self) -> None:
        """Let an idle worker exit, and so give the lease back."""
        self.link.socket.shutdown(socket.SHUT_WR)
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
        self._held.close()
