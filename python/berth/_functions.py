"""The pickle of a function, kept for as long as it is surely current.

Pickling a notebook's function costs more than sending it. But its globals and defaults travel with
it and may change at any time, so a pickle is reused only while each is the same immutable object.
"""

import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from ._spool import Parcel, Spool

_UNBOUND = object()
_IMMUTABLE = frozenset({type(None), bool, int, float, complex, str, bytes})


def _values(function: FunctionType, code: CodeType) -> Iterator[object]:
    """The globals that the code may name."""
    yield from (function.__globals__.get(name, _UNBOUND) for name in code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _values(function, constant)


def _ingredients(function: FunctionType) -> list[object] | None:
    """The function and all that is pickled with it, or None if any of that can change in place."""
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
    """It holds the last function alone, as one is mostly sent many times in a row."""

    def __init__(self) -> None:
        self._ingredients: list[object] | None = None
        self._parcel: Parcel = ()

    def pack(self, function: FunctionType, spool: Spool) -> Parcel:
        now, before = _ingredients(function), self._ingredients
        if not now or not before or [*map(id, now)] != [*map(id, before)]:
            self._parcel = spool.pack(function)
            self._ingredients = now
        return self._parcel
