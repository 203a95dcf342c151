"""Applies dask-cuda's arguments for RMM and cuDF."""

import contextlib
import dataclasses
import importlib
import importlib.util
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dask.utils import parse_bytes

from ._keywords import BadOption

_POOL_ALIGNMENT = 256
_SIZES = ("rmm_pool_size", "rmm_maximum_pool_size", "rmm_release_threshold")

# Without this, importing a RAPIDS library starts CUDA.
ENVIRONMENT = {"RAPIDS_NO_INITIALIZE": "True"}

Size = int | float | str | None


def _amount(size: int | float | str) -> float:
    try:
        return float(size)
    except ValueError:
        return float(parse_bytes(str(size)))


def _bytes(size: Size, whole: int) -> int | None:
    """As in dask-cuda, a number up to 1 is a fraction. `whole` is the memory of the lease."""
    if size is None:
        return None
    amount = _amount(size)
    return int(amount * whole if amount <= 1 else amount) // _POOL_ALIGNMENT * _POOL_ALIGNMENT


def _checked_size(name: str, size: Size) -> Size:
    """As in dask-cuda, zero is the same as no size."""
    with contextlib.suppress(ValueError, TypeError):
        if 0 <= (amount := _amount(size or 0)) < math.inf:
            return size if amount else None
    raise BadOption(f"${name} is not a size; write it as '4GB' or 0.5")


def _names(names: str | Sequence[str] | None) -> Sequence[str]:
    return names.replace(",", " ").split() if isinstance(names, str) else names or ()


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
    def switches(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.type is bool]

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Rapids":
        """Remove these arguments from a worker's options, and check them."""
        names = options.keys() & {field.name for field in dataclasses.fields(cls)}
        given = {name: options.pop(name) for name in names}
        given |= {name: _checked_size(name, given.get(name)) for name in _SIZES}
        rapids = cls(**given)
        rapids._check()
        return rapids

    def _given_for(self, package: str) -> list[str]:
        return [name for name, value in vars(self).items() if value and package in name]

    def _check(self) -> None:
        if self.rmm_async and self.rmm_managed_memory:
            raise BadOption("$rmm_async and $rmm_managed_memory are two allocators; choose one")
        if self.rmm_release_threshold and not self.rmm_async:
            raise BadOption("$rmm_release_threshold is for the async pool; add $rmm_async")
        if self.rmm_maximum_pool_size and not self.pooled:
            raise BadOption("$rmm_maximum_pool_size limits a pool; add $rmm_pool_size")
        if set(_names(self.rmm_allocator_external_lib_list)) - {"torch", "cupy"}:
            raise BadOption("$rmm_allocator_external_lib_list can name only torch and cupy")
        for package in "rmm", "cudf":
            if (given := self._given_for(package)) and not importlib.util.find_spec(package):
                cause = f"${given[0]} needs {package}, which is not installed"
                raise BadOption(f"{cause}; add or drop it")

    @property
    def pooled(self) -> bool:
        return bool(self.rmm_pool_size or self.rmm_async)

    def apply_in_client(self) -> None:
        """cuDF must spill in the client and the scheduler too, if it does in the workers."""
        os.environ.update(ENVIRONMENT)
        if self.enable_cudf_spill:
            self._set_up_cudf()

    def apply(self, worker_name: object, memory: int) -> None:
        if self._given_for("rmm"):
            self._set_up_rmm(worker_name, memory)
            self._route_through_rmm()
        if self._given_for("cudf"):
            self._set_up_cudf()
        for module in _names(self.pre_import):
            importlib.import_module(module)

    def _set_up_cudf(self) -> None:
        cudf = importlib.import_module("cudf")
        cudf.set_option("spill", self.enable_cudf_spill)
        cudf.set_option("spill_stats", self.cudf_spill_stats)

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
            name = str(worker_name).rpartition("/")[2]  # By default, it is the worker's address.
            rmm.enable_logging(str(Path(self.rmm_log_directory, f"rmm_log_{name}.txt")))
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
