"""A concurrent.futures executor whose workers hold leases."""

from __future__ import annotations

import concurrent.futures
import math
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeVar

from . import _lease
from ._future import new_future
from ._options import LeaseOptions, spell
from ._pool import Pool
from ._worker_handle import WorkerSpec

if TYPE_CHECKING:
    from typing_extensions import Unpack

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Executor(concurrent.futures.Executor):
    """Runs functions in worker processes, each under a lease such as `gpu_mem="6G"` or `gpus=0.25`.

    The executor adds workers while tasks are waiting and the daemon grants leases, up to
    `max_workers`. A worker gives its lease back after `idle_timeout` seconds without a task. GPU
    memory that a task leaves behind is reclaimed, but memory that `initializer` allocated is kept.
    With `fresh`, each task runs in a new process.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        fresh: bool = False,
        idle_timeout: float = 5.0,
        **options: Unpack[LeaseOptions],
    ) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        if not idle_timeout >= 0:
            raise ValueError("idle_timeout must be a number of seconds, 0 or more")
        spec = WorkerSpec(spell(options, LeaseOptions), fresh, initializer, tuple(initargs))
        _lease.check(spec.options)
        self._pool = Pool(spec, max_workers or math.inf, idle_timeout)
        weakref.finalize(self, self._pool.close).atexit = False

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Schedule `fn(*args, **kwargs)`. All three are pickled when a worker is ready for them."""
        future: Future[_T] = new_future()
        self._pool.submit((future, fn, args, kwargs))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Accept no more tasks. With `wait`, return once all tasks and leases have ended."""
        self._pool.close(cancel=cancel_futures)
        if wait:
            try:
                self._pool.join()
            except KeyboardInterrupt:
                self._pool.close(abort=True)
                raise

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> Literal[False]:
        # Workers run in other sessions and do not receive Ctrl-C, so the executor ends them.
        self._pool.close(abort=isinstance(error, KeyboardInterrupt))
        self.shutdown()
        return False
