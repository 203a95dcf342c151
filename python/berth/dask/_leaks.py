"""Decides whether the GPU memory in a worker belongs to its results, or has been leaked."""

import dataclasses
import math
import time
import weakref
from typing import Any

from .._memory import Meter

_HOST_PACKAGES = {"builtins", "datetime", "decimal", "numpy", "pandas", "pathlib", "scipy"}
_MOST_OBJECTS_TO_INSPECT = 10_000

# While tasks return results on the GPU, memory grows with each task. A clean-up after each task
# would be slow, so clean-ups are at least this many times their own duration apart.
_CLEANUP_INTERVAL_FACTOR = 10


class _Plain:
    pass


def _is_host_value(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    return package in _HOST_PACKAGES or (package == "torch" and getattr(value, "is_cpu", False))


def _is_only_its_attributes(value: object) -> bool:
    """Whether an object has no storage but its `__dict__`, and frees nothing when it goes."""
    kind = type(value)
    has_finalizer = hasattr(kind, "__del__") or weakref.getweakrefcount(value)
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    is_plain = kind.__new__ is object.__new__ and kind.__basicsize__ == _Plain.__basicsize__
    return is_plain and hasattr(value, "__dict__") and not has_slots and not has_finalizer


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
        elif callable(value):
            return True
        elif _is_only_its_attributes(value):
            pending += vars(value).values()
        elif not _is_host_value(value):
            return True
    return True


class Accounts:
    """What a worker may keep on its GPU.

    The ledger does not say which object holds which memory. All growth is therefore put down to a
    new result that may be on the GPU, unless its size is known. Once all such results are gone,
    memory must be back at its baseline.
    """

    def __init__(self) -> None:
        self._without_results, self._with_results = Meter(), Meter()
        self._on_gpu: set[object] = set()
        self._has_new_results = False
        self._has_fewer_results = False
        self._cleanup_due = math.inf
        self._next_cleanup = 0.0
        self._last_reading = 0
        self.accept_growth()

    @property
    def _meter(self) -> Meter:
        return self._with_results if self._on_gpu else self._without_results

    def uses_gpu(self) -> bool:
        return bool(self._meter.allocated())

    def add_result(self, key: Any, size: int | None) -> None:
        """Note a result that may be on the GPU, and the bytes that it took there if known."""
        if size is None:
            self._has_new_results = True
        else:
            self._with_results.accept(self._meter.baseline + size)
            self._last_reading += size
        self._on_gpu.add(key)

    def drop_result(self, key: Any) -> bool:
        """Return whether this was the last result that may be on the GPU."""
        if key not in self._on_gpu:
            return False
        self._on_gpu.remove(key)
        self._has_fewer_results = True
        return not self._on_gpu

    def accept_results(self) -> None:
        """Account for the results that have come and gone, so that they hide no later leak."""
        if self._on_gpu and (self._has_new_results or self._has_fewer_results):
            self._with_results.accept()
            self._cleanup_due = self._next_cleanup
        self._has_new_results = self._has_fewer_results = False

    def accept_growth(self) -> None:
        """Keep what a plugin, an actor or Client.run has allocated since the last reading."""
        if not self._has_new_results and self._meter.allocated() > self._last_reading:
            self._meter.set_baseline()
            self._last_reading = self._meter.allocated()

    def reclaim(self, *, again: bool = False) -> bool:
        """Free what tasks left behind. Return whether all that remains is accounted for."""
        if self._has_new_results:
            self.accept_results()
        is_clean = self._meter.reclaim(again=again)
        if is_clean and self._on_gpu and (began := time.monotonic()) >= self._cleanup_due:
            self._with_results.reclaim(again=True)
            self._with_results.accept()
            self._cleanup_due = math.inf
            self._next_cleanup = began + (time.monotonic() - began) * _CLEANUP_INTERVAL_FACTOR
        self._last_reading = self._meter.allocated()
        return is_clean
