"""The error for a library that lacks a private interface which berth uses.

One module holds all uses of each library's private interfaces, and checks them on import:
_future.py for the standard library, _pickling.py for cloudpickle, dask/_internals.py for
distributed, and ray/_internals.py for Ray.
"""

from collections.abc import Callable


class UnsupportedVersion(ImportError):
    """src/cli/dask/python.c recognizes this class by its name."""


def holds(check: Callable[[], object]) -> bool:
    """Whether the check returns a true value without raising an exception."""
    try:
        return bool(check())
    except Exception:
        return False


def require(library: str, version: str, checks: dict[str, Callable[[], object]]) -> None:
    """Raise UnsupportedVersion unless the check of each named interface holds."""
    if changed := [interface for interface, check in checks.items() if not holds(check)]:
        raise UnsupportedVersion(
            f"{library} {version} has changed {', '.join(changed)}, which berth relies on; "
            f"upgrade berth-gpu, or use an earlier {library}"
        )
