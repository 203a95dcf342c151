"""Measures the GPU memory that a worker's tasks leave behind, and frees it where possible."""

import contextlib
import ctypes
import gc
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _native

# Libraries such as cuBLAS and cuDNN keep small workspaces for the life of a process.
_WORKSPACE_BYTES = 64 << 20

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


# JAX and TensorFlow are absent because they never release their pools.
_CACHE_EMPTIERS: dict[str, Callable[[Any], None]] = {
    "torch": _empty_torch,
    "cupy": _empty_cupy,
    "numba.cuda": _empty_numba,
}


def empty_caches() -> None:
    """Ask each loaded framework to release its cached GPU memory."""
    for name, empty in _CACHE_EMPTIERS.items():
        if module := sys.modules.get(name):
            # If this fails, the memory stays on the ledger, and the worker is replaced.
            with contextlib.suppress(Exception):
                empty(module)


def drop_workspaces() -> None:
    """Ask PyTorch to free its cuBLAS workspaces. It creates them again when it needs them.

    The workspaces take 65 MiB on newer GPUs, and each pins the whole cached block that contains it.
    They are kept while a CUDA graph exists, because the graph may have recorded their addresses.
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
    """Whether this process has called cuInit, which fixes its GPUs and denies CUDA to its forks."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    status: int = driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p()))
    return status != _CUDA_ERROR_NOT_INITIALIZED


class Meter:
    """Reads the ledger of this process's lease. Without a ledger, every reading is zero."""

    def __init__(self) -> None:
        self._library = _native.library()
        self._ledger = self._library.berth_private_ledger()
        self._reading = _native.Reading()
        self.baseline = 0  # This many bytes may stay allocated between tasks.
        self._after_cleanup = 0  # A clean-up cannot free anything below this.
        self._refusals = 0  # This is the count at the last reading.
        self.allocated()

    def allocated(self) -> int:
        """Return the bytes that the lease's processes hold, not counting their CUDA contexts."""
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

    def set_baseline(self) -> None:
        """Free what can be freed, and let the rest stay allocated from now on."""
        self.reclaim()
        self.accept()

    def accept(self, size: int | None = None) -> None:
        """Let this many bytes stay allocated, or all that are allocated now. Free nothing."""
        self.baseline = self._after_cleanup = self.allocated() if size is None else size

    def is_clean(self) -> bool:
        return self.allocated() <= self.baseline + _WORKSPACE_BYTES

    def reclaim(self, *, again: bool = False) -> bool:
        """Free what tasks left behind. Return False if the process must be replaced to free it.

        Memory that survived the last clean-up is taken to be stuck, unless `again` is set.
        """
        stuck = 0 if again else self._after_cleanup
        if self.allocated() <= stuck:
            return self.is_clean()
        empty_caches()
        # A full collection takes tens of milliseconds once a framework is loaded.
        if self.allocated() > stuck:
            gc.collect()
            empty_caches()
        if not self.is_clean():
            drop_workspaces()
        self._after_cleanup = max(self.allocated(), self.baseline)
        return self.is_clean()
