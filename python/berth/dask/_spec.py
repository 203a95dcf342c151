"""Sorts a worker's options into those of its lease, those of dask-cuda and those of Dask."""

import dataclasses
import inspect
import json
import subprocess
from typing import Any

from distributed import Nanny, Worker
from distributed.core import Server
from distributed.system import MEMORY_LIMIT

from .. import _native
from .._errors import Error, Refused
from .._options import LeaseOptions, spell
from ._rapids import Rapids

_LEASE_OPTIONS = ("gpus", "gpu_mem", "devices", "priority")


def _ask_capacity(lease: list[str]) -> int:
    """Ask the daemon how many such workers fit. Raise an error if none can ever start."""
    flags = [f"--{option}" for option in lease]
    command = [str(_native.prefix() / "bin/berth"), "worker", "--dry-run", "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        kind = Refused if done.returncode == 2 else Error
        raise kind(done.stderr.strip().removeprefix("berth: "))
    return int(json.loads(done.stdout)["workers"])


def _check_names(options: dict[str, Any]) -> None:
    """Reject an unknown option now. Dask would find it only after the wait for a lease."""
    classes = Nanny, Worker, Server, options.get("worker_class") or Worker
    known = {name for cls in classes for name in inspect.signature(cls).parameters}
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"{unknown[0]!r} is an argument of neither berth, dask-cuda nor Dask")


@dataclasses.dataclass(frozen=True)
class WorkerSpec:
    lease: list[str]
    rapids: Rapids
    nanny: dict[str, Any]
    capacity: int

    @classmethod
    def read(cls, options: dict[str, Any]) -> "WorkerSpec":
        nanny = dict(options)
        lease = spell({name: nanny.pop(name, None) for name in _LEASE_OPTIONS}, LeaseOptions)
        rapids = Rapids.take(nanny)
        _check_names(nanny)
        return cls(lease, rapids, nanny, _ask_capacity(lease))

    def check_count(self, count: int) -> None:
        if not 0 <= count <= self.capacity:
            raise Refused(
                f"cannot start {count} workers, as the GPUs hold {self.capacity}; ask for fewer, "
                "or put several on a card with gpu_mem or a fraction in gpus"
            )

    def memory_limit(self, count: int) -> object:
        """Divide RAM among the workers. Dask's "auto" goes by cores, and leaves most unused."""
        limit = self.nanny.get("memory_limit", "auto")
        return MEMORY_LIMIT // (count or self.capacity) if limit == "auto" else limit
