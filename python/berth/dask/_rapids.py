"""Handles dask-cuda's own arguments. Each is either applied in the worker or refused by name."""

import dataclasses
import importlib
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dask.utils import parse_bytes

from .._errors import Refused

_NO_SPILLING = "berth's workers do not spill GPU memory; drop it, or cap them with gpu_mem"
_NO_UCX = "berth's workers talk over TCP or TLS, not UCX; drop it"

_CANNOT_HONOUR = {
    "device_memory_limit": _NO_SPILLING,
    "jit_unspill": _NO_SPILLING,
    "log_spilling": _NO_SPILLING,
    "shared_filesystem": _NO_SPILLING,
    "enable_tcp_over_ucx": _NO_UCX,
    "enable_infiniband": _NO_UCX,
    "enable_nvlink": _NO_UCX,
    "enable_rdmacm": _NO_UCX,
}

_POOL_ALIGNMENT = 256

Size = int | float | str | None


def _bytes(size: Size, whole: int) -> int | None:
    """As in dask-cuda, a number up to 1 is a fraction. `whole` is the memory of the lease."""
    if size is None:
        return None
    try:
        amount = float(size)
    except ValueError:
        amount = parse_bytes(str(size))
    return int(amount * whole if amount <= 1 else amount) // _POOL_ALIGNMENT * _POOL_ALIGNMENT


def _names(names: str | Sequence[str] | None) -> Sequence[str]:
    return names.split(",") if isinstance(names, str) else names or ()


@dataclasses.dataclass(frozen=True)
class Rapids:
    pre_import: str | Sequence[str] | None = None
    enable_cudf_spill: bool = False
    cudf_spill_stats: int = 0
    rmm_pool_size: Size = None
    rmm_maximum_pool_size: Size = None
    rmm_managed_memory: bool = False
    rmm_async: bool = False
    rmm_release_threshold: Size = None
    rmm_allocator_external_lib_list: str | Sequence[str] | None = None
    rmm_log_directory: str | None = None
    rmm_track_allocations: bool = False

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Rapids":
        """Remove dask-cuda's arguments from a worker's options, and check them."""
        for name, reason in _CANNOT_HONOUR.items():
            if options.pop(name, None) not in (None, False, "default"):
                raise Refused(f"cannot honour {name}: {reason}")
        if str(options.get("protocol")).startswith("ucx"):
            raise Refused(f"cannot honour protocol={options['protocol']!r}: {_NO_UCX}")
        names = options.keys() & {field.name for field in dataclasses.fields(cls)}
        rapids = cls(**{name: options.pop(name) for name in names})
        rapids._check()
        return rapids

    def _given_for(self, package: str) -> list[str]:
        return [name for name, value in vars(self).items() if value and package in name]

    def _check(self) -> None:
        for name in "rmm_pool_size", "rmm_maximum_pool_size", "rmm_release_threshold":
            try:
                _bytes(getattr(self, name), 0)
            except ValueError:
                raise Refused(f"{name} is not a size; write it as '4GB' or 0.5") from None
        if self.rmm_async and self.rmm_managed_memory:
            raise Refused("rmm_async and rmm_managed_memory are two allocators; choose one")
        if self.rmm_release_threshold and not self.rmm_async:
            raise Refused("rmm_release_threshold is for the async pool; add rmm_async=True")
        if self.rmm_maximum_pool_size and not self.pooled:
            raise Refused("rmm_maximum_pool_size limits a pool; add rmm_pool_size")
        if set(_names(self.rmm_allocator_external_lib_list)) - {"torch", "cupy"}:
            raise Refused("rmm_allocator_external_lib_list can name only torch and cupy")
        for package in "rmm", "cudf":
            if (given := self._given_for(package)) and not importlib.util.find_spec(package):
                raise Refused(f"{given[0]} needs {package}, which is not installed; add or drop it")

    @property
    def pooled(self) -> bool:
        return bool(self.rmm_pool_size or self.rmm_async)

    def apply(self, worker_name: object, memory: int) -> None:
        if self._given_for("rmm"):
            self._set_up_rmm(worker_name, memory)
            self._route_through_rmm()
        if self._given_for("cudf"):
            cudf = importlib.import_module("cudf")
            cudf.set_option("spill", self.enable_cudf_spill)
            cudf.set_option("spill_stats", self.cudf_spill_stats)
        for module in _names(self.pre_import):
            importlib.import_module(module)

    def _set_up_rmm(self, worker_name: object, memory: int) -> None:
        rmm = importlib.import_module("rmm")
        initial = _bytes(self.rmm_pool_size, memory)
        maximum = _bytes(self.rmm_maximum_pool_size, memory)
        if self.rmm_async:
            resource = rmm.mr.CudaAsyncMemoryResource(
                initial_pool_size=initial,
                release_threshold=_bytes(self.rmm_release_threshold, memory),
            )
            if maximum:
                resource = rmm.mr.LimitingResourceAdaptor(resource, allocation_limit=maximum)
            rmm.mr.set_current_device_resource(resource)
        else:
            rmm.reinitialize(
                pool_allocator=self.pooled,
                managed_memory=self.rmm_managed_memory,
                initial_pool_size=initial,
                maximum_pool_size=maximum,
            )
        if self.rmm_log_directory:
            rmm.enable_logging(str(Path(self.rmm_log_directory, f"rmm_log_{worker_name}.txt")))
        if self.rmm_track_allocations:
            tracker = rmm.mr.TrackingResourceAdaptor(rmm.mr.get_current_device_resource())
            rmm.mr.set_current_device_resource(tracker)

    def _route_through_rmm(self) -> None:
        for name in _names(self.rmm_allocator_external_lib_list):
            cuda = importlib.import_module(name).cuda
            allocators = importlib.import_module(f"rmm.allocators.{name}")
            if name == "torch":
                cuda.memory.change_current_allocator(allocators.rmm_torch_allocator)
            else:
                cuda.set_allocator(allocators.rmm_cupy_allocator)
