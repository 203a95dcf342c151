"""Keeps down the cost of sending functions, and warns of those that are costly all the same.

Pickling a notebook's function costs more than sending it. The pickle includes the function's
globals and defaults, which may change at any time. It is therefore reused only while each of those
is still the same immutable object.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ._lease import log
from ._record_buffer import Pickled, RecordBuffer

_UNBOUND = object()
_IMMUTABLE = frozenset({type(None), bool, int, float, complex, str, bytes})

# Sending this many bytes takes longer than all the rest of a quick task's round trip.
HEAVY_BYTES = 1 << 18

# Measuring a function costs as much as sending it, and one that is sent only twice does no harm.
_MEASURE_EVERY = 3


def label(function: Callable[..., Any]) -> str:
    """Name a function as MODULE:NAME, in the same way each time that a script runs."""
    function = getattr(function, "func", function)
    named = function if hasattr(function, "__qualname__") else type(function)
    module = named.__module__
    if module == "__main__" and sys.argv:
        module = Path(sys.argv[0]).stem
    return f"{module}:{named.__qualname__}"


def _values(function: FunctionType, code: CodeType) -> Iterator[object]:
    """Yield the value of each global that the code, or code nested in it, may use."""
    yield from (function.__globals__.get(name, _UNBOUND) for name in code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _values(function, constant)


def _captured(function: FunctionType) -> list[object] | None:
    """Return the function and every value pickled with it, or None if any of them is mutable."""
    if function.__closure__ or vars(function):
        return None
    values = [
        *_values(function, function.__code__),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ]
    for value in values:
        # An imported module is pickled as its name.
        imported = isinstance(value, ModuleType) and sys.modules.get(value.__name__) is value
        if not (imported or type(value) in _IMMUTABLE or value is _UNBOUND):
            return None
    return [function, function.__code__, *values]


class FunctionCache:
    """Caches only the latest function, because a function is usually sent many times in a row."""

    def __init__(self) -> None:
        self._captured: list[object] = []
        self._pinned: frozenset[str] = frozenset()
        self._pickled: Pickled = ()

    def pack(self, function: FunctionType, buffer: RecordBuffer) -> Pickled:
        now, before = _captured(function), self._captured
        if not now:
            return buffer.pack(function)
        if [*map(id, now)] != [*map(id, before)] or buffer.pinned != self._pinned:
            self._pickled = buffer.pack(function)
            self._captured, self._pinned = now, buffer.pinned
        return self._pickled


class HeavyFunctionWarning:
    """Warns once if batches are large because of their function, and not of its arguments."""

    def __init__(self) -> None:
        self._heavy_batches = 0
        self._given = False

    def note_heavy_batch(self, function: Callable[..., Any], buffer: RecordBuffer) -> None:
        self._heavy_batches += 1
        if self._given or self._heavy_batches % _MEASURE_EVERY:
            return
        try:
            size = buffer.measure(function)
        except Exception:  # Another thread has changed it since it was pickled.
            return
        if size >= HEAVY_BYTES:
            self._given = True
            log.warning(
                "berth: %s is sent again for each task, with %.1f MiB of the global variables and "
                "objects that it refers to; have the executor's initializer keep shared data in a "
                "global variable, so that each worker gets it only once",
                label(function),
                size / (1 << 20),
            )
