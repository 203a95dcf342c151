"""Keeps a worker's place in its cluster while its process is replaced.

A cluster manager such as LocalCluster or SLURMCluster sets a timer whenever a worker leaves the
scheduler. If no worker of that name is registered when the timer fires, it ends the worker's lease
or Slurm job. Even a short absence can meet the timer of an earlier one. The scheduler must
therefore not report the departure at all.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle
from distributed import Nanny, Scheduler, SchedulerPlugin
from distributed.comm import connect

from .._lease import log
from . import _internals

# Seats is pickled by value. Reaching these through their module would pickle all of that module.
from ._internals import add_aliases, divert_departures, name_of, retire_without_loss

_HANDLER = "berth_keep_seat"
_KEPT = "kept"


class Seats(SchedulerPlugin):
    """Keeps a worker's seat for as long as its nanny keeps a connection open."""

    name = "berth-seats"

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._addresses: dict[object, str] = {}  # These are the kept seats, by the workers' names.
        self._unreported: dict[str, dict[str, Callable[[], None]]] = {}
        scheduler.handlers[_HANDLER] = self._keep
        add_aliases(scheduler, lambda name: self._addresses.get(name, name))

    def _on_departure(self, address: str, manager: str, report: Callable[[], None]) -> None:
        if address in self._unreported:
            self._unreported[address][manager] = report
        else:
            report()

    async def _keep(self, comm: Any, address: str) -> None:
        """Keep a seat, and retire each worker whose address the nanny sends."""
        name = name_of(self._scheduler, address)
        self._addresses[name] = address
        unreported = self._unreported[address] = {}
        divert_departures(self._scheduler, self._on_departure)
        try:
            with contextlib.suppress(OSError):
                await comm.write(_KEPT)
                while True:
                    await comm.write(await retire_without_loss(self._scheduler, await comm.read()))
        finally:
            # The nanny's next connection may have overtaken the end of this one.
            if self._unreported.get(address) is unreported:
                del self._unreported[address]
                self._addresses.pop(name, None)
            if name_of(self._scheduler, address) is None:
                for report in unreported.values():
                    report()


def _pickled_plugin() -> bytes:
    """Pickle the plugin with its code, because the scheduler does not need berth."""
    for module in sys.modules[__name__], _internals:
        cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(Seats()))


class Seat:
    """A nanny's hold on its worker's seat. Retiring works even if the scheduler keeps no seats."""

    def __init__(self, nanny: Nanny, address: str) -> None:
        self._nanny = nanny
        self._address = address

    async def __aenter__(self) -> "Seat":
        scheduler, connection, _ = _internals.scheduler_connection(self._nanny)
        self._comm = await connect(scheduler, **connection)
        with contextlib.suppress(Exception):  # The scheduler may block plugins, and yet have ours.
            await _internals.add_scheduler_plugin(self._nanny, Seats.name, _pickled_plugin())
        await self._comm.write({"op": _HANDLER, "address": self._address})
        self._is_kept = await self._comm.read() == _KEPT
        if not self._is_kept:
            log.warning(
                "berth: the Dask scheduler refused berth's plugin, so its cluster may close worker "
                "%s for being absent; take register_scheduler_plugin out of blocked_handlers",
                self._nanny.name,
            )
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._comm.abort()

    async def retire(self, address: str) -> bool:
        """Move a worker's results elsewhere. Return whether it has left the scheduler."""
        if not self._is_kept:
            await _internals.retire(self._nanny, address)
            return address not in await _internals.registered_workers(self._nanny)
        await self._comm.write(address)
        return bool(await self._comm.read())
