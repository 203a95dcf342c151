"""Brings jobs' folders from their machines, for `berth fetch`.

src/client/fetch/send.c starts this process, and sends it a line {machine, host, folder} for each
job. The answer is the `data` events of src/client/fetch/events.h, and then a line with either the
packing script's {code, complaints} or a {problem}.
"""

import asyncio
import contextlib
import functools
import json
import os
import socket
from typing import Any

from .. import _native
from .._errors import Error
from . import _command_line, _link
from ._link import Link, Machine

_CALLER_FD = 3

_CONNECT_SECONDS = 5
_GREETING_SECONDS = 10

Json = dict[str, Any]


async def _send(caller: asyncio.StreamWriter, event: Json, data: bytes = b"") -> None:
    caller.write(_native.encode_json(event) + b"\n" + data)
    await caller.drain()


async def _find(link: Link, greetings: set["asyncio.Task[None]"], place: Json) -> Machine:
    """A worker that hangs is waited for only once, and only if no other has the folder."""
    while not (machine := link.find(place["machine"])) and greetings:
        done, _ = await asyncio.wait(
            greetings, timeout=_GREETING_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        greetings -= done or set(greetings)
    if not machine:
        raise Error(
            f"{place['host']} is not in the cluster now; run 'berth worker --sweeps "
            f"{link.address}' there, or copy the folder by hand"
        )
    return machine


async def _copy(
    link: Link, machine: Machine, script: str, folder: str, caller: asyncio.StreamWriter
) -> Any:
    call = functools.partial(link.call, machine.address)
    try:
        token = await call("start_packing", script, folder)
        while isinstance(piece := await call("read_packed", token), bytes):
            await _send(caller, {"op": "data", "size": len(piece)}, piece)
    except Error as error:
        link.forget(machine.address)  # Its other jobs need not wait for it in turn.
        raise Error(f"lost {machine.host}, as {error}; try again") from None
    except ConnectionError:  # The caller has gone.
        with contextlib.suppress(Error):
            await call("abandon_packing", token)
        raise
    return piece or {"problem": f"another worker has taken the address of {machine.host}"}


async def _serve(
    settings: Json, places: asyncio.StreamReader, caller: asyncio.StreamWriter
) -> None:
    async with _link.connect(settings["address"], settings["tls"], _CONNECT_SECONDS) as link:
        greetings = set(await link.discover())
        while line := await places.readline():
            place = json.loads(line)
            try:
                machine = await _find(link, greetings, place)
                ending = await _copy(link, machine, settings["script"], place["folder"], caller)
            except Error as error:
                ending = {"problem": str(error)}
            await _send(caller, ending)


async def _main(settings: Json) -> None:
    places, caller = await asyncio.open_unix_connection(sock=socket.socket(fileno=_CALLER_FD))
    with contextlib.suppress(ConnectionError):
        try:
            await _serve(settings, places, caller)
        except Error as error:
            caller.write(os.fsencode(f"berth: {_command_line.describe(error)}\n"))
            await caller.drain()
    os._exit(0)  # The caller waits for this process, and Python is slow to exit.


def main(settings: str) -> int:
    asyncio.run(_main(json.loads(settings)))
    return 0
