"""A worker's GPU memory between tasks: what was left behind, and how to get it back."""

import contextlib
import ctypes
import gc
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _native

# Libraries such as cuBLAS and cuDNN keep small workspaces for the life of a process.
SLACK = 64 << 20

_CUDA_ERROR_NOT_INITIALIZED = 3


def _empty_torch(torch: Any) -> None:
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _empty_cupy(cupy: Any) -> None:
    cupy.get_default_memory_pool().free_all_blocks()
    cupy.fft.config.get_plan_cache().clear()


def _empty_numba(cuda: Any) -> None:
    if cuda_started():
        cuda.current_context().deallocations.clear()


# JAX and TensorFlow never give their pools back, so there is nothing of theirs to call.
_CACHES: dict[str, Callable[[Any], None]] = {
    "torch": _empty_torch,
    "cupy": _empty_cupy,
    "numba.cuda": _empty_numba,
}


def empty_caches() -> None:
    """Have each framework that is loaded return the memory that it holds in reserve."""
    for name, empty in _CACHES.items():
        if module := sys.modules.get(name):
            # If this fails the memory stays on the ledger, and the worker is replaced.
            with contextlib.suppress(Exception):
                empty(module)


def drop_workspaces() -> None:
    """Have PyTorch free the workspaces that it keeps for cuBLAS, and makes again when needed.

    They take 65 MiB on newer GPUs, and each pins the whole cached block that it was cut from.
    They stay while there is a CUDA graph, which may have recorded their addresses.
    """
    torch = sys.modules.get("torch")
    # The call is private to PyTorch. Without it the memory stays, and the worker is replaced.
    with contextlib.suppress(Exception):
        if torch and torch.cuda.is_initialized() and not _any_instance(torch.cuda.CUDAGraph):
            torch._C._cuda_clearCublasWorkspaces()
            torch.cuda.empty_cache()


def _any_instance(kind: type) -> bool:
    return any(issubclass(found, kind) for found in set(map(type, gc.get_objects())))


def cuda_started() -> bool:
    """Whether this process has called cuInit. If so, its GPUs are chosen and its forks get none."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    status: int = driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p()))
    return status != _CUDA_ERROR_NOT_INITIALIZED


class Meter:
    """The ledger of the lease that this process runs under. With none, it always reads zero."""

    def __init__(self) -> None:
        self._library = _native.library()
        self._ledger = self._library.berth_private_ledger()
        self._reading = _native.Reading()
        self._kept = 0  # what may stay
        self._settled = 0  # what no clean-up would lessen
        self._refusals = 0  # as of the last reading
        self.allocated()

    def allocated(self) -> int:
        """Bytes that the lease's processes hold, less their contexts."""
        if not self._ledger:
            return 0
        self._library.berth_private_read(self._ledger, self._reading)
        self._refusals = self._reading.refusals
        return int(self._reading.allocated)

    def refusal(self) -> str | None:
        """Describe an allocation that was refused since the last reading, if one was."""
        before = self._refusals
        self.allocated()
        if self._refusals == before:
            return None
        text = self._library.berth_private_explain_refusal(self._ledger)
        return _native.take_text(text) if text else None

    def keep(self) -> None:
        """Take what is in use now as meant to stay."""
        self.reclaim()
        self._kept = self._settled = self.allocated()

    def reclaim(self) -> bool:
        """Free what tasks left behind. Returns False if only a new process would be clean."""
        if self.allocated() <= self._settled:
            return True
        empty_caches()
        # A full collection takes tens of milliseconds once a framework is loaded.
        if self.allocated() > self._settled:
            gc.collect()
            empty_caches()
        if self.allocated() > self._kept + SLACK:
            drop_workspaces()
        left = self.allocated()
        self._settled = max(left, self._kept)
        return left <= self._kept + SLACK
