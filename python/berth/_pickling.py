"""cloudpickle, taught that a script or notebook has one namespace.

By itself it gives the functions of each pickle globals of their own. A task would then not see the
model that the initializer put in a global, and a class that came back with a result would replace
the methods of the caller's class with copies that no longer see the caller's globals.
"""

import sys
from typing import Any

import cloudpickle


class MainGlobals:
    """In a worker, the globals that the functions of the caller's __main__ share."""

    def __init__(self) -> None:
        self.names: dict[str, Any] = {"__name__": "__main__"}
        self.displaced: dict[str, Any] = {}
        self._pinned: list[str] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return _enter_main, ()

    def pin(self) -> None:
        """From now on, the names that exist keep their values here, whatever the caller's are."""
        self._pinned = list(self.names)

    def enter(self) -> dict[str, Any]:
        """A pickle is about to write the caller's values here. Call restore() once it is loaded."""
        self.displaced = self.displaced or {
            name: self.names[name] for name in self._pinned if name in self.names
        }
        return self.names

    def restore(self) -> None:
        self.names.update(self.displaced)
        self.displaced = {}


main_globals = MainGlobals()


def _enter_main() -> dict[str, Any]:
    return main_globals.enter()


def _find_in_main(name: str) -> Any:
    return getattr(sys.modules["__main__"], name)


class ToWorker(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.globals_ref[id(vars(sys.modules["__main__"]))] = main_globals


class ToCaller(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value.__module__ == "__main__":
            name = value.__name__
            if main_globals.names.get(name) is value:
                return _find_in_main, (name,)
        return super().reducer_override(value)
