"""What a worker is made from: a lease, dask-cuda's arguments and Dask's own."""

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

_OF_THE_LEASE = ("gpus", "gpu_mem", "devices", "priority")


def _count_places(lease: list[str]) -> int:
    """How many such workers the GPUs hold. Raises if not even one can ever start."""
    flags = [f"--{option}" for option in lease]
    command = [str(_native.prefix() / "bin/berth"), "worker", "--dry-run", "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        kind = Refused if done.returncode == 2 else Error
        raise kind(done.stderr.strip().removeprefix("berth: "))
    return int(json.loads(done.stdout)["workers"])


def _check_names(options: dict[str, Any]) -> None:
    """Dask would find a wrong one only in the worker, after the wait for a lease."""
    takers = Nanny, Worker, Server, options.get("worker_class") or Worker
    known = {name for taker in takers for name in inspect.signature(taker).parameters}
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"{unknown[0]!r} is an argument of neither berth, dask-cuda nor Dask")


@dataclasses.dataclass(frozen=True)
class Recipe:
    lease: list[str]
    rapids: Rapids
    nanny: dict[str, Any]
    places: int

    @classmethod
    def read(cls, options: dict[str, Any]) -> "Recipe":
        nanny = dict(options)
        lease = spell({name: nanny.pop(name, None) for name in _OF_THE_LEASE}, LeaseOptions)
        rapids = Rapids.take(nanny)
        _check_names(nanny)
        return cls(lease, rapids, nanny, _count_places(lease))

    def check_count(self, count: int) -> None:
        if not 0 <= count <= self.places:
            raise Refused(
                f"cannot start {count} workers, as the GPUs hold {self.places}; ask for fewer, or "
                "put several on a card with gpu_mem or a fraction in gpus"
            )

    def memory_limit(self, count: int) -> object:
        """Dask's "auto" goes by threads, which would leave most of the host's memory unused."""
        limit = self.nanny.get("memory_limit", "auto")
        return MEMORY_LIMIT // (count or self.places) if limit == "auto" else limit
