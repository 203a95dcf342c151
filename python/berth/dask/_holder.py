"""A temporary worker that holds results while no other can take them.

It lives in the nanny's process, which is never replaced. Nothing that it is sent may therefore be
run or unpickled, because that could allocate GPU memory.
"""

import asyncio
import os
import sys
from typing import Any

import dask
from distributed import Nanny, Worker
from distributed.comm import get_address_host

from . import _internals
from ._internals import Serialized, SpillBuffer

_LINGER_SECONDS = 2

# An empty `preload` argument would only make Dask fall back on these settings.
_NO_PRELOADS = {"distributed.worker.preload": (), "distributed.worker.preload-argv": ()}


class _Parcel:
    """A serialized result. Dask would unpickle a bare one when it read it back from disk."""

    def __init__(self, header: object, frames: list[Any]) -> None:
        self.header, self.frames = header, frames

    def __sizeof__(self) -> int:
        return sum(memoryview(frame).nbytes for frame in self.frames)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.header, list(map(bytearray, self.frames)))


class _Parcels(SpillBuffer):
    def __init__(self, worker_local_directory: str, limit: int) -> None:
        target = limit * dask.config.get("distributed.worker.memory.target")
        folder = os.path.join(worker_local_directory, "storage")
        super().__init__(spill_directory=folder, target=int(target) or sys.maxsize)

    def __setitem__(self, key: Any, value: Any) -> None:
        is_serialized = isinstance(value, Serialized)
        super().__setitem__(key, _Parcel(value.header, value.frames) if is_serialized else value)

    def __getitem__(self, key: Any) -> Any:
        value = super().__getitem__(key)
        return Serialized(value.header, value.frames) if isinstance(value, _Parcel) else value


def _never(key: object) -> None:
    raise AssertionError(f"the result holder has run {key}")


class ResultHolder(Worker):
    """It starts no task. The scheduler reassigns its tasks when it retires."""

    def __init__(self, nanny: Nanny, ports: list[int], folder: str | None) -> None:
        limit = _internals.memory_limit(nanny)
        host = get_address_host(nanny.address)
        scheduler, _, _ = _internals.scheduler_connection(nanny)
        with dask.config.set(_NO_PRELOADS):
            super().__init__(
                scheduler,
                host=host,
                port=ports,
                security=nanny.security,
                local_directory=folder,
                memory_limit=limit,
                data=(_Parcels, {"limit": limit}),
                deserialize=False,
                nthreads=1,
                resources={},
                dashboard_address=f"{host}:0",
            )
        _internals.supervise_tasks(self, asyncio.Event().wait, _never, _never)
        _internals.discard_shuffles(self)
        self._has_retired = False

    async def leave(self) -> None:
        """Close, after serving the workers that were sent here just before this one retired.

        They would try a closed port for 30 seconds before they looked elsewhere.
        """
        self._has_retired = True
        await asyncio.sleep(_LINGER_SECONDS)
        await self.close()

    async def heartbeat(self) -> None:
        if not self._has_retired:  # The scheduler's answer would close this worker at once.
            await super().heartbeat()

    async def plugin_add(self, *_: object, **__: object) -> Any:
        return {"status": "OK"}

    def run(self, *_: object, **__: object) -> Any:
        """Answer `Client.run` with None."""
        return {"status": "OK", "result": None}
