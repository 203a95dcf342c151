"""Reuses the pickle of a function for as long as the function cannot have changed.

Pickling a notebook's function costs more than sending it. The pickle includes the function's
globals and defaults, which may change at any time. It is therefore reused only while each of those
is still the same immutable object.
"""

import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from ._record_buffer import Pickled, RecordBuffer

_UNBOUND = object()
_IMMUTABLE = frozenset({type(None), bool, int, float, complex, str, bytes})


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
        self._captured: list[object] | None = None
        self._pickled: Pickled = ()

    def pack(self, function: FunctionType, buffer: RecordBuffer) -> Pickled:
        now, before = _captured(function), self._captured
        if not now or not before or [*map(id, now)] != [*map(id, before)]:
            self._pickled = buffer.pack(function)
            self._captured = now
        return self._pickled
