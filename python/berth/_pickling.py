"""Picklers that keep one namespace for all the functions of a script or notebook.

By default, cloudpickle gives the functions of each pickle their own globals. A task would then not
see a model that the initializer stored in a global. A class that came back with a result would also
replace the methods of the caller's class with copies that do not see the caller's globals.

This module holds every use of cloudpickle's private interface. Pickles name the module and its two
functions, and may pass between versions of berth, so those names must not change.
"""

import io
import sys
from types import FunctionType
from typing import Any

import cloudpickle

from ._versions import require


class MainGlobals:
    """The globals that the functions of the caller's __main__ share inside a worker."""

    def __init__(self) -> None:
        self.names: dict[str, Any] = {"__name__": "__main__"}
        self.saved: dict[str, Any] = {}
        self._pinned: list[str] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return _enter_main, ()

    def pin(self) -> list[str]:
        """Protect the names that now exist from being overwritten by the caller's values."""
        self._pinned = list(self.names)
        return self._pinned

    def enter(self) -> dict[str, Any]:
        """Save the pinned values before a pickle overwrites them. Call restore() after the load."""
        self.saved = self.saved or {
            name: self.names[name] for name in self._pinned if name in self.names
        }
        return self.names

    def restore(self) -> None:
        self.names.update(self.saved)
        self.saved = {}


main_globals = MainGlobals()


def _enter_main() -> dict[str, Any]:
    return main_globals.enter()


def _find_in_main(name: str) -> Any:
    return getattr(sys.modules["__main__"], name)


class ToWorker(cloudpickle.Pickler):  # type: ignore[misc]
    pinned: frozenset[str] = frozenset()  # The worker keeps its own values of these globals.

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.globals_ref[id(vars(sys.modules["__main__"]))] = main_globals

    def _dynamic_function_reduce(self, function: FunctionType) -> Any:
        reduced = super()._dynamic_function_reduce(function)
        if self.pinned and function.__globals__ is vars(sys.modules["__main__"]):
            sent = reduced[2][1]["__globals__"]
            for name in self.pinned.intersection(sent):
                del sent[name]
        return reduced


class ToCaller(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value.__module__ == "__main__":
            name = value.__name__
            if main_globals.names.get(name) is value:
                return _find_in_main, (name,)
        return super().reducer_override(value)


def _globals_ref_works() -> bool:
    """Whether cloudpickle looks up a function's globals in globals_ref, by their id."""
    namespace = {"__name__": "__main__"}
    pickler = cloudpickle.Pickler(io.BytesIO())
    pickler.dump(FunctionType(_globals_ref_works.__code__, namespace))
    return id(namespace) in pickler.globals_ref


def _function_reduce_works() -> bool:
    """Whether the state of a function's pickle has its globals where ToWorker looks for them."""
    reduced = cloudpickle.Pickler(io.BytesIO())._dynamic_function_reduce(lambda: sys)
    return bool(reduced[2][1]["__globals__"] == {"sys": sys})


require(
    "cloudpickle",
    cloudpickle.__version__,
    {
        "Pickler.globals_ref": _globals_ref_works,
        "Pickler._dynamic_function_reduce": _function_reduce_works,
    },
)
