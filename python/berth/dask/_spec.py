"""Sorts a worker's options into those of its lease, those of dask-cuda and those of Dask."""

import dataclasses
import json
import subprocess
from typing import Any

from .. import _native
from .._errors import Error, Refused
from .._options import LeaseOptions, spell
from . import _keywords
from ._internals import MEMORY_LIMIT
from ._rapids import Rapids

_LEASE_OPTIONS = ("gpus", "gpu_mem", "devices", "priority")


def dry_run_command(lease: list[str]) -> list[str]:
    flags = [f"--{option}" for option in lease]
    return [str(_native.prefix() / "bin/berth"), "worker", "--dry-run", *flags]


def _ask_capacity(lease: list[str]) -> int:
    """Ask the daemon how many such workers fit. Raise an error if none can ever start."""
    command = [*dry_run_command(lease), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        kind = Refused if done.returncode == 2 else Error
        raise kind(done.stderr.strip().removeprefix("berth: "))
    return int(json.loads(done.stdout)["workers"])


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
        return cls(lease, rapids, _keywords.for_nanny(nanny), _ask_capacity(lease))

    def check_count(self, count: int) -> None:
        if not 0 <= count <= self.capacity:
            raise _keywords.BadOption(
                f"cannot start {count} workers, as the GPUs hold {self.capacity}; ask for fewer, "
                "or put several on a card with $gpu_mem or a fraction in $gpus"
            )
        _keywords.check_ports(self.nanny, count)

    def memory_limit(self, count: int) -> object:
        """Divide RAM among the workers. Dask's "auto" goes by cores, and leaves most unused."""
        limit = self.nanny.get("memory_limit", "auto")
        return MEMORY_LIMIT // (count or self.capacity) if limit == "auto" else limit
