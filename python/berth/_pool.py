"""An executor's thread, which gives tasks to workers and requests leases while tasks wait."""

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
from ._worker_handle import Phase, WorkerHandle, WorkerSpec

# Future.cancel() does not wake the pool, so the pool checks its backlog this often.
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
    """Any thread may call submit(), close() and join(). All else runs in the pool's own thread."""

    def __init__(self, spec: WorkerSpec, max_workers: float, idle_timeout: float) -> None:
        self._spec = spec
        self._max_workers = max_workers
        self._idle_timeout = idle_timeout
        self._backlog = Backlog()
        self._handles: list[WorkerHandle] = []
        self._events = select.poll()
        self._logged: set[str] = set()
        self._thread = threading.Thread(target=self._run, name="berth.Executor", daemon=True)

        # The lock is reentrant because the garbage collector may call close() at any point.
        self._lock = threading.RLock()
        self._wakeup_fd: int | None = None
        self._wakeup_pending = self._closed = self._cancelling = self._aborting = False
        self._broken: BaseException | None = None

    def submit(self, task: Task) -> None:
        with self._lock:
            if self._broken:
                raise self._broken_error()
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if self._wakeup_fd is None:
                self._wakeup_fd = os.eventfd(0)
                self._events.register(self._wakeup_fd, select.POLLIN)
                _running.add(self)
                self._thread.start()
            self._backlog.tasks.append(task)
            if not self._wakeup_pending:
                self._wake()

    def close(self, *, cancel: bool = False, abort: bool = False) -> None:
        """Accept no more tasks. `cancel` drops waiting tasks. `abort` ends running ones too."""
        with self._lock:
            self._closed = True
            self._cancelling |= cancel or abort
            self._aborting |= abort
            waiting = self._backlog.tasks.copy() if self._cancelling else ()
            self._wake()
        for future, *_ in waiting:
            future.cancel()

    def join(self) -> None:
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def _wake(self) -> None:
        if self._wakeup_fd is not None:
            self._wakeup_pending = True
            os.eventfd_write(self._wakeup_fd, 1)

    def _broken_error(self) -> BrokenPool:
        """Return a new exception each time, because raising one adds to its traceback."""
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
            while self._iterate():
                pass
        except BaseException as error:
            self._break(error)
            for handle in self._handles:
                handle.kill()
                handle.close()
            self._backlog.fail_all(self._broken_error)
        finally:
            with self._lock:
                assert self._wakeup_fd is not None
                os.close(self._wakeup_fd)
                self._wakeup_fd = None
            _running.discard(self)

    def _iterate(self) -> bool:
        """Run one iteration of the loop, and return whether there is more to do."""
        self._wakeup_pending = False
        # Read this before the backlog, which gains no new task once the pool is closed.
        closed = self._closed
        try:
            if self._cancelling:
                self._backlog.cancel_all()
            if self._broken:
                self._backlog.fail_all(self._broken_error)
            self._dispatch()
            self._grow()
            deadline = self._shrink(closed)
            if closed and not self._handles and not self._backlog:
                return False
            self._wait(deadline)
        except BrokenPool as error:
            self._break(error)
        return True

    def _dispatch(self) -> None:
        for handle in self._handles:
            while handle.phase is Phase.IDLE and (handle.interrupted or self._backlog):
                handle.dispatch(most=math.ceil(len(self._backlog.tasks) / len(self._handles)))

    def _grow(self) -> None:
        """Request one lease at a time, so that the daemon's grants set the size of the pool."""
        phases = [handle.phase for handle in self._handles]
        unserved = len(self._backlog) - phases.count(Phase.STARTING)
        for handle in self._handles:
            wanted = not self._broken and (handle.interrupted or unserved > 0)
            if handle.phase is Phase.NO_WORKER and wanted:
                handle.start_worker()
                unserved -= not handle.interrupted
        if (
            unserved > phases.count(Phase.EXITING)
            and Phase.QUEUED not in phases
            and len(phases) < self._max_workers
        ):
            self._add_handle()

    def _add_handle(self) -> None:
        try:
            handle = WorkerHandle(self._spec, self._backlog)
        except OSError as error:  # The process may have run out of descriptors.
            self._stop_growing(error)
            return
        self._handles.append(handle)
        self._events.register(handle.channel.socket, select.POLLIN)
        self._events.register(handle.lease, select.POLLIN)

    def _stop_growing(self, failure: Exception) -> None:
        """Request no more leases. Another request would fail too, or undo a `berth cancel`."""
        if self._handles:
            self._max_workers = len(self._handles)
            self._warn_once(f"the executor goes on with the workers that it has: {failure}")
        elif isinstance(failure, BrokenPool):
            raise failure
        else:
            raise BrokenPool(f"cannot start a worker: {failure}") from failure

    def _warn_once(self, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            log.warning("berth: %s", message)

    def _shrink(self, closed: bool) -> float:
        """Give back the leases and buffers that have long been idle. Return when to check again."""
        now = time.monotonic()
        recalls = [handle.batch.recall_at for handle in self._handles if handle.batch.recall_at]
        deadline = min([now + _TICK_SECONDS if self._backlog.tasks else math.inf, *recalls])
        for handle in self._handles:
            if handle.phase is Phase.CLOSING:
                continue
            if handle.trim_at and handle.trim_at <= now:
                handle.trim()
            deadline = min(deadline, handle.trim_at or deadline)
            if self._aborting or (self._broken and handle.interrupted):
                handle.kill()
            elif handle.phase is Phase.BUSY or handle.interrupted or self._backlog.tasks or recalls:
                handle.idle_since = None
            else:
                handle.idle_since = handle.idle_since or now
                leave_at = now if closed else handle.idle_since + self._idle_timeout
                if leave_at <= now:
                    handle.release()
                else:
                    deadline = min(deadline, leave_at)
        return deadline

    def _wait(self, deadline: float) -> None:
        seconds = min(max(deadline - time.monotonic(), 0), 3600)
        ready = dict(self._events.poll(seconds * 1000))
        if self._wakeup_fd in ready:
            os.eventfd_read(self._wakeup_fd)
        for handle in self._handles.copy():
            if handle.channel.socket.fileno() in ready:
                handle.handle_message()
            if handle.lease.fileno() in ready:
                self._on_lease_readable(handle)
            elif handle.batch.recall_at and handle.batch.recall_at <= time.monotonic():
                handle.recall_late()

    def _on_lease_readable(self, handle: WorkerHandle) -> None:
        messages = handle.lease.messages()
        # The last lease request usually waits, so report a wait only when no worker is running.
        if all(other.phase is Phase.QUEUED for other in self._handles):
            for message in messages:
                self._warn_once(message)
        if messages:
            return
        while handle.handle_message():
            pass
        self._events.unregister(handle.channel.socket)
        self._events.unregister(handle.lease)
        self._handles.remove(handle)
        handle.close()
        if handle.failure:
            self._stop_growing(handle.failure)
        elif not handle.was_ready and handle.phase is not Phase.CLOSING:
            self._stop_growing(handle.lease.failure())
