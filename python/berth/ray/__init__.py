"""Hold Ray's tasks, actors and Tune trials to the fraction of a GPU that they asked for.

Ray places the work and counts fractions, but does not enforce them. runtime_env() preloads the
guard into Ray's workers. capped() gives the guard its limit once Ray has assigned a fraction,
and waits until that fraction is free.
"""

import contextlib
import ctypes
import functools
import inspect
import numbers
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from .. import _native
from .._errors import Error, Refused
from .._memory import cuda_started
from ._claims import Board, Claim, log

try:
    import ray
except ModuleNotFoundError as missing:
    if missing.name != "ray":
        raise
    raise ModuleNotFoundError(
        "berth.ray needs Ray; install it with: pip install 'berth-gpu[ray]'", name="ray"
    ) from None

from . import _internals

__all__ = ["capped", "runtime_env"]

_Work = TypeVar("_Work", bound=Callable[..., Any])

_GUARD = "libberth-guard.so"
_LEDGERS = "BERTH_LEDGER"
_WORKER_FRACTION = "BERTH_RAY_GPUS"


def runtime_env(*, gpus: float | None = None) -> dict[str, Any]:
    """Return the `runtime_env` for `ray.init` that capped() needs.

    With `gpus`, every worker is held to that fraction of a GPU, whatever it runs.
    """
    if gpus is not None and not (isinstance(gpus, numbers.Real) and 0 < gpus <= 1):
        raise Refused(f"gpus={gpus!r} is not a fraction of one GPU; give a number such as 0.5")
    guard = str(_native.prefix() / "lib/berth" / _GUARD)
    if " " in guard or ":" in guard:
        raise Error(f"LD_PRELOAD cannot name {guard}; install berth in a path with no space or ':'")
    # The guard follows the user's own libraries, because a sanitizer's runtime must come first.
    preloads = os.environ.get("LD_PRELOAD", "").replace(":", " ").split()
    variables = {"LD_PRELOAD": ":".join(dict.fromkeys([*preloads, guard]))}
    if gpus is None or gpus == 1:
        return {"env_vars": variables}
    return {
        "env_vars": variables | {_WORKER_FRACTION: repr(float(gpus))},
        "worker_process_setup_hook": f"{__name__}.{_cap_worker.__name__}",
    }


def capped(work: _Work) -> _Work:
    """Hold a function, an actor's class or a Tune trainable to the GPU fraction that Ray gives it.

    Beyond that fraction, CUDA reports that it is out of memory. Work that has whole GPUs, or no
    GPU, is not limited. If earlier work still holds the memory, this waits up to 30 seconds for it.
    """
    if not callable(work) or hasattr(work, "remote"):
        raise TypeError(
            f"capped() takes a function or a class, not {type(work).__name__}; "
            "put @berth.ray.capped below @ray.remote"
        )
    return cast(_Work, _capped_class(work) if isinstance(work, type) else _capped_function(work))


def _capped_class(base: type[Any]) -> type[Any]:
    def initialize(self: object, *args: Any, **kwargs: Any) -> None:
        claim = contextlib.ExitStack()
        claim.enter_context(_cap_to_assignment() or contextlib.nullcontext())
        weakref.finalize(self, claim.close)
        base.__init__(self, *args, **kwargs)

    # Ray gives the wrapped function a signature, which object.__init__ would refuse.
    if inspect.isfunction(base.__init__):
        functools.update_wrapper(initialize, base.__init__)
    kept = {name: getattr(base, name) for name in ("__module__", "__qualname__", "__doc__")}
    return type(base.__name__, (base,), kept | {"__init__": initialize})


def _capped_function(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with _cap_to_assignment() or contextlib.nullcontext():
            return function(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Any:
        with _cap_to_assignment() or contextlib.nullcontext():
            return (yield from function(*args, **kwargs))

    # Ray streams a task's results only if its function is a generator function.
    return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)


class _Cap:
    """This process's cap. The guard opens its ledgers at the first use of a GPU, and keeps them."""

    def __init__(self) -> None:
        self.fraction = 1.0
        self.ledger = ""  # This path is empty while there is no cap.
        self._ceiling = 1.0  # runtime_env(gpus=...) lowers this.
        # If Ray runs inside a berth job, that job's ledgers still apply.
        self._outer = os.environ.get(_LEDGERS, "")
        self._lock = threading.Lock()

    def set_ceiling(self, fraction: float) -> None:
        self._ceiling = fraction
        self.set(fraction)

    def set(self, fraction: float) -> None:
        with self._lock:
            fraction = min(fraction, self._ceiling)
            if fraction == self.fraction:
                return
            if cuda_started():
                raise Error(
                    f"this worker started CUDA before it could be held to {fraction:g} of a GPU; "
                    "start CUDA inside the capped function, and give a task a fresh worker with "
                    "@ray.remote(max_calls=1)"
                )
            self.ledger = self._create_ledger(fraction) if fraction < 1 else ""
            os.environ[_LEDGERS] = ":".join(filter(None, [self.ledger, self._outer]))
            self.fraction = fraction

    @staticmethod
    def _create_ledger(fraction: float) -> str:
        try:
            ctypes.CDLL(_GUARD, os.RTLD_NOLOAD)
        except OSError:
            raise Error(
                "berth's guard is not loaded in this worker; use "
                "ray.init(runtime_env=berth.ray.runtime_env()), and install berth at the same "
                "path on every node"
            ) from None
        # libberth asks NVML for the GPUs' sizes, which the guard would count as the first use.
        before, os.environ[_LEDGERS] = os.environ.get(_LEDGERS, ""), ""
        path = _native.library().berth_private_cap(fraction)
        os.environ[_LEDGERS] = before
        if not path:
            raise Error("cannot create a ledger in /dev/shm; make it writable, or make room there")
        return _native.take_text(path)


_cap = _Cap()


@functools.cache
def _board() -> Board:
    node = ray.get_runtime_context().get_node_id()
    return Board(_internals.session_folder() / f"berth-claims-{node}")


@contextlib.contextmanager
def _claim(gpus: list[str]) -> Iterator[None]:
    # With no ledger, a reused worker could not tell its own memory from a leftover.
    wait = bool(_cap.ledger) or not cuda_started()
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(_board().hold(Claim(gpus, _cap.fraction, _cap.ledger), wait=wait))
        except OSError as error:
            log.warning("berth: cannot wait for GPU memory, as Ray's folder is unusable: %s", error)
        yield


# Ray's workers find the next two functions by name, and may run another version of berth.
def _cap_worker() -> None:
    _cap.set_ceiling(float(os.environ[_WORKER_FRACTION]))


def _cap_to_assignment() -> contextlib.AbstractContextManager[None] | None:
    """Set the cap, and return the claim to hold during the work. Older versions return None."""
    # A function that is called directly, as in a test, has no assigned resources.
    if not _internals.in_worker():
        return None
    amount = ray.get_runtime_context().get_assigned_resources().get("GPU")
    _cap.set(amount or 1.0)
    return _claim([*map(str, ray.get_gpu_ids())]) if amount else None
