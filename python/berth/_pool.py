"""The thread behind an executor: it matches tasks to workers, and leases to the tasks that wait."""

import atexit
import math
import os
import select
import sys
import threading
import time

from ._batch import Backlog, Task
from ._errors import BrokenPool
from ._lease import log
from ._slot import Phase, Recipe, Slot

# Future.cancel() tells nobody, so the backlog is looked at this often.
_TICK_SECONDS = 0.25

_running: set["Pool"] = set()
os.register_at_fork(after_in_child=_running.clear)


@atexit.register
def _finish_pools() -> None:
    """As with the standard executors, a script does not exit before its tasks have ended."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for pool in list(_running):
        pool.close(abort=interrupted)
        pool.join()


class Pool:
    """Any thread may call submit(), close() and join(). The rest runs in the pool's own."""

    def __init__(self, recipe: Recipe, max_workers: float, idle_timeout: float) -> None:
        self._recipe = recipe
        self._max_workers = max_workers
        self._idle_timeout = idle_timeout
        self._backlog = Backlog()
        self._slots: list[Slot] = []
        self._events = select.poll()
        self._told: set[str] = set()
        self._thread = threading.Thread(target=self._run, name="berth.Executor", daemon=True)

        # Reentrant, as the garbage collector may call close() at any point.
        self._lock = threading.RLock()
        self._bell: int | None = None
        self._rung = self._closed = self._cancelling = self._aborting = False
        self._broken: BaseException | None = None

    def submit(self, task: Task) -> None:
        with self._lock:
            if self._broken:
                raise self._broken_error()
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if self._bell is None:
                self._bell = os.eventfd(0)
                self._events.register(self._bell, select.POLLIN)
                _running.add(self)
                self._thread.start()
            self._backlog.tasks.append(task)
            if not self._rung:
                self._ring()

    def close(self, *, cancel: bool = False, abort: bool = False) -> None:
        """Take no more tasks. `cancel` drops those that wait, and `abort` those that run too."""
        with self._lock:
            self._closed = True
            self._cancelling |= cancel or abort
            self._aborting |= abort
            waiting = self._backlog.tasks.copy() if self._cancelling else ()
            self._ring()
        for future, *_ in waiting:
            future.cancel()

    def join(self) -> None:
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def _ring(self) -> None:
        if self._bell is not None:
            self._rung = True
            os.eventfd_write(self._bell, 1)

    def _broken_error(self) -> BrokenPool:
        """A new one each time, as an exception gathers the traceback of whoever raises it."""
        broken = self._broken
        error = BrokenPool(str(broken))
        error.__cause__ = broken.__cause__ if isinstance(broken, BrokenPool) else broken
        return error

    def _break(self, error: BaseException) -> None:
        with self._lock:
            self._broken = self._broken or error
            self._closed = True

    def _run(self) -> None:
        try:
            while self._turn():
                pass
        except BaseException as error:
            self._break(error)
            for slot in self._slots:
                slot.kill()
                slot.close()
            self._backlog.fail_all(self._broken_error)
        finally:
            with self._lock:
                assert self._bell is not None
                os.close(self._bell)
                self._bell = None
            _running.discard(self)

    def _turn(self) -> bool:
        """Returns whether there is more to do."""
        self._rung = False
        closed = self._closed  # read first: once it is set, the backlog gains no new task
        try:
            if self._cancelling:
                self._backlog.cancel_all()
            if self._broken:
                self._backlog.fail_all(self._broken_error)
            self._dispatch()
            self._grow()
            deadline = self._shrink(closed)
            if closed and not self._slots and not self._backlog:
                return False
            self._wait(deadline)
        except BrokenPool as error:
            self._break(error)
        return True

    def _dispatch(self) -> None:
        for slot in self._slots:
            while slot.phase is Phase.IDLE and (slot.interrupted or self._backlog):
                slot.dispatch(most=math.ceil(len(self._backlog.tasks) / len(self._slots)))

    def _grow(self) -> None:
        """Leases are asked for one at a time, so the daemon's answers set the size of the pool."""
        phases = [slot.phase for slot in self._slots]
        unserved = len(self._backlog) - phases.count(Phase.STARTING)
        for slot in self._slots:
            wanted = not self._broken and (slot.interrupted or unserved > 0)
            if slot.phase is Phase.VACANT and wanted:
                slot.start_worker()
                unserved -= not slot.interrupted
        if (
            unserved > phases.count(Phase.SPENT)
            and Phase.QUEUED not in phases
            and len(phases) < self._max_workers
        ):
            self._add_slot()

    def _add_slot(self) -> None:
        try:
            slot = Slot(self._recipe, self._backlog)
        except OSError as error:  # such as the limit on open files
            self._stop_growing(error)
            return
        self._slots.append(slot)
        self._events.register(slot.link.socket, select.POLLIN)
        self._events.register(slot.lease, select.POLLIN)

    def _stop_growing(self, failure: Exception) -> None:
        """Asking again would fail again, or undo the user's `berth cancel`."""
        if not self._slots:
            raise BrokenPool(f"cannot start a worker: {failure}") from failure
        self._max_workers = len(self._slots)
        log.warning("berth: the executor goes on with the workers that it has: %s", failure)

    def _shrink(self, closed: bool) -> float:
        """Give back the leases that have been idle for long enough. Returns when to look again."""
        now = time.monotonic()
        recalls = [slot.batch.recall_at for slot in self._slots if slot.batch.recall_at]
        deadline = min([now + _TICK_SECONDS if self._backlog.tasks else math.inf, *recalls])
        for slot in self._slots:
            if slot.phase is Phase.CLOSING:
                continue
            if self._aborting or (self._broken and slot.interrupted):
                slot.kill()
            elif slot.phase is Phase.BUSY or slot.interrupted or self._backlog.tasks or recalls:
                slot.idle_since = None
            else:
                slot.idle_since = slot.idle_since or now
                leave_at = now if closed else slot.idle_since + self._idle_timeout
                if leave_at <= now:
                    slot.hang_up()
                else:
                    deadline = min(deadline, leave_at)
        return deadline

    def _wait(self, deadline: float) -> None:
        seconds = min(max(deadline - time.monotonic(), 0), 3600)
        ready = dict(self._events.poll(seconds * 1000))
        if self._bell in ready:
            os.eventfd_read(self._bell)
        for slot in self._slots.copy():
            if slot.link.socket.fileno() in ready:
                slot.listen()
            if slot.lease.fileno() in ready:
                self._hear_lease(slot)
            elif slot.batch.recall_at and slot.batch.recall_at <= time.monotonic():
                slot.recall_late()

    def _hear_lease(self, slot: Slot) -> None:
        messages = slot.lease.messages()
        # That one more lease must wait is no news while there are workers.
        stalled = all(other.phase is Phase.QUEUED for other in self._slots)
        for message in messages:
            if stalled and message not in self._told:
                self._told.add(message)
                log.warning("berth: %s", message)
        if messages:
            return
        while slot.listen():
            pass
        self._events.unregister(slot.link.socket)
        self._events.unregister(slot.lease)
        self._slots.remove(slot)
        slot.close()
        if not slot.has_served and slot.phase is not Phase.CLOSING:
            self._stop_growing(slot.lease.failure())
