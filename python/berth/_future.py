"""Every use of the private parts of concurrent.futures.Future and threading.Condition.

new_future() makes an ordinary future more cheaply. Most of a quick task's cost is its future's
Condition, which is seven objects for the garbage collector to track. In a program with a large
heap, collection then takes longer than the tasks.
"""

import sys
import threading
from concurrent.futures import Future
from typing import Any

from ._versions import holds, require


class _Condition(threading.Condition):
    """Calls its lock through methods. The standard class binds five methods to each instance."""

    def __init__(self) -> None:
        self._lock: Any = threading.RLock()
        self._waiters: list[Any] = []

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        return bool(self._lock.acquire(blocking, timeout))

    def release(self) -> None:
        self._lock.release()

    def notify_all(self) -> None:
        if self._waiters:
            super().notify_all()

    def _is_owned(self) -> Any:
        return self._lock._is_owned()

    def _release_save(self) -> Any:
        return self._lock._release_save()

    def _acquire_restore(self, state: Any) -> None:
        self._lock._acquire_restore(state)


def _lean_future() -> Future[Any]:
    future: Any = object.__new__(Future)
    future._condition = _Condition()
    future._state = "PENDING"
    future._result = future._exception = None
    future._waiters = []
    future._done_callbacks = []
    return future  # type: ignore[no-any-return]


def reset_to_pending(future: Future[Any]) -> None:
    """Undo set_running_or_notify_cancel(), which Future has no public way to do."""
    with future._condition:
        future._state = "PENDING"


def _lean_future_works() -> bool:
    future: Any = _lean_future()
    with future._condition:
        future._condition.wait(0)
    future.set_result(True)
    return bool(future.result(0)) and vars(future).keys() == vars(Future()).keys()


def _reset_works() -> bool:
    future = new_future()
    future.set_running_or_notify_cancel()
    reset_to_pending(future)
    return future.cancel()


# The lean future is only an optimization, so a Python with other internals uses its own.
new_future = _lean_future if holds(_lean_future_works) else Future
require("Python", sys.version.split()[0], {"Future._state": _reset_works})
