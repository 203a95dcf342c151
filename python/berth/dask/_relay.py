"""Carries a head's plans to its machines, and brings back their reports and logs.

The daemon starts this process and makes every decision. src/daemon/cluster/relay.h lists their
messages. Nothing here needs to outlive the process.
"""

import asyncio
import collections
import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from typing import Any

from .. import _native
from .._errors import Error
from . import _command_line, _link
from ._courier import Courier
from ._link import Link

_DAEMON_FD = 3
_LONGEST_MESSAGE = 1 << 27

_POLL_SECONDS = 1
_CONNECT_SECONDS = 3
_EXIT_SECONDS = 10

Json = dict[str, Any]


def _message(op: str, **members: object) -> bytes:
    return _native.encode_json({"op": op, **members}) + b"\n"


class Relay:
    def __init__(self, settings: Json, daemon: asyncio.StreamWriter) -> None:
        self._settings = settings
        self._daemon = daemon
        self._couriers = collections.defaultdict[str, Courier](Courier)
        self._reported: set[str] = set()  # The machines that the daemon knows to be there.
        self._unreadable: set[str] = set()

    async def _send(self, message: bytes) -> None:
        self._daemon.write(message)
        await self._daemon.drain()

    def take_plan(self, plan: Json) -> None:
        was_idle = self._is_idle()
        self._couriers[plan["machine"]].take_plan(plan)
        for courier in self._couriers.values() if was_idle else ():
            courier.wake.set()

    def _is_idle(self) -> bool:
        """While no machine has work, none is called. Calls would disturb a cluster that closes."""
        return not any(it.plan["orders"] or it.plan["probes"] for it in self._couriers.values())

    async def _send_gone(self, id: str, why: str) -> None:
        self._reported.discard(id)
        unsent = self._couriers[id].return_unsent()
        await self._send(_message("gone", machine=id, why=why, unsent=unsent))

    async def _serve_machine(self, link: Link, id: str) -> None:
        courier, why = self._couriers[id], "it has left"
        while (machine := link.find(id)) and (machine.id == id or courier.plan["orders"]):
            try:
                with _link.reading_answer():
                    report = await courier.sync(link, machine, own=machine.id == id)
                    message = _message("report", **report, machine=id, host=machine.host)
            except Error as error:
                why = str(error)
                # The daemon logs the loss only of a machine that it has heard from.
                if isinstance(error, _link.Unreadable) and id not in self._unreadable:
                    self._unreadable.add(id)
                    print(f"berth: cannot use {machine.host}, as {why}", file=sys.stderr)
                link.forget(machine.address)
                break
            await self._send(message)
            self._reported.add(id)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(
                    courier.wake.wait(), None if self._is_idle() else _POLL_SECONDS
                )
        await self._send_gone(id, why)

    async def _serve(self, link: Link, serving: dict[str, "asyncio.Task[None]"]) -> None:
        while True:
            greetings = await link.discover()
            for id, task in list(serving.items()):
                if task.done():
                    serving.pop(id).result()
                elif id not in link.machines:
                    self._couriers[id].wake.set()
            busy = (id for id, courier in self._couriers.items() if courier.plan["orders"])
            for id in {*link.machines, *filter(link.find, busy)} - serving.keys():
                serving[id] = asyncio.create_task(self._serve_machine(link, id))
            if link.machines or link.problems or not greetings:
                problem = None if link.machines else link.why_no_machine()
                all_known = link.has_greeted_all() and link.machines.keys() <= self._reported
                await self._send(_message("status", problem=problem, all_known=all_known))
            if greetings and not link.problems:
                await asyncio.wait(
                    greetings, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            else:
                await asyncio.sleep(_POLL_SECONDS)

    async def run(self) -> None:
        address, tls = self._settings["address"], self._settings["tls"]
        while True:
            serving: dict[str, asyncio.Task[None]] = {}
            try:
                async with _link.connect(address, tls, _CONNECT_SECONDS) as link:
                    await self._serve(link, serving)
            except Error as error:
                await self._send(_message("status", problem=_command_line.describe(error)))
            for id, task in serving.items():
                task.cancel()
                await self._send_gone(id, "the scheduler does not answer")
            await asyncio.sleep(_POLL_SECONDS)


async def _obey(relay: Relay, daemon: asyncio.StreamReader) -> bool:
    """Return whether the daemon said goodbye."""
    try:
        while (line := await daemon.readline()).endswith(b"\n"):
            message = json.loads(line)
            if message["op"] == "goodbye":
                return True
            relay.take_plan(message)
    except ConnectionError:
        pass
    return False


def _revive_daemon(daemon: Json) -> None:
    """After a crash, the sweep should not have to wait for the user's next command."""
    # A dying daemon may close our socket while it still holds the lock that the next one needs.
    deadline = time.monotonic() + _EXIT_SECONDS
    while os.getppid() == daemon["pid"] and time.monotonic() < deadline:
        time.sleep(0.01)
    env = dict(entry.split("=", 1) for entry in daemon["env"])
    subprocess.call([daemon["program"], "--revive"], env=env)


async def _main(settings: Json) -> None:
    reader, writer = await asyncio.open_unix_connection(
        sock=socket.socket(fileno=_DAEMON_FD), limit=_LONGEST_MESSAGE
    )
    relay = Relay(settings, writer)
    obeying, running = asyncio.create_task(_obey(relay, reader)), asyncio.create_task(relay.run())
    await asyncio.wait([obeying, running], return_when=asyncio.FIRST_COMPLETED)
    if running.done() and not isinstance(running.exception(), ConnectionError):
        running.result()
    if not await obeying:
        _revive_daemon(settings["daemon"])
    os._exit(0)  # Dask would take seconds to close the calls that are under way.


def main(settings: str) -> int:
    asyncio.run(_main(json.loads(settings)))
    return 0
