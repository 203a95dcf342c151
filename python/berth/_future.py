"""Ordinary futures that are cheaper to make.

Most of a quick task's cost is its future's Condition, which is seven objects for the garbage
collector to track. In a program with a large heap, collecting then takes longer than the tasks.
"""

import threading
from concurrent.futures import Future
from typing import Any


class _Condition(threading.Condition):
    """Reaches its lock through methods, where the standard one binds five to each instance."""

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


# A Python whose futures have other parts gets its own.
new_future = _lean_future if vars(_lean_future()).keys() == vars(Future()).keys() else Future
