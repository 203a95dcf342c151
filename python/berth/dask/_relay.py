"""Carries a head's plans to its machines, and brings back their reports and logs.

The daemon starts this process and makes every decision. src/daemon/cluster/relay.h lists their
messages. Nothing here needs to outlive the process.
"""

import asyncio
import collections
import functools
import json
import os
import socket
import subprocess
import sys
import time
from typing import Any

from .. import _native
from .._errors import Error
from . import _code, _command_line, _link
from ._link import Link, Machine
from ._logs import Mirror

_DAEMON_FD = 3
_LONGEST_MESSAGE = 1 << 27

_POLL_SECONDS = 1
_CONNECT_SECONDS = 3
_WATCH_SECONDS = 10

# After a refusal, the code is looked for again once the last look is this old.
_REDELIVER_SECONDS = 10

Json = dict[str, Any]


class Courier:
    """Serves one machine, so that a machine that hangs holds up no other."""

    def __init__(self) -> None:
        self.plan: Json = {"orders": [], "probes": []}
        self.wake = asyncio.Event()
        self._mirrors: dict[str, Mirror] = {}
        self._deliveries: dict[str, tuple[asyncio.Task[Any], float]] = {}
        self._watch: asyncio.Task[Any] | None = None

    def _in_background(self, work: Any) -> "asyncio.Task[Any]":
        def done(task: "asyncio.Task[Any]") -> None:
            if not task.cancelled():
                task.exception()  # A failure is read later, or not at all.
            self.wake.set()

        task = asyncio.create_task(work)
        task.add_done_callback(done)
        return task

    def _with_code(self, call: _code.Call, item: Json) -> Json | None:
        """Add to an order or a probe where its code is. Return None while that is on its way."""
        if not (submission := item.get("submission")):
            return item
        key = json.dumps(submission["code"])
        if key not in self._deliveries:
            delivery = self._in_background(_code.deliver(call, submission["code"]))
            self._deliveries[key] = delivery, time.monotonic()
        delivery, _ = self._deliveries[key]
        if not delivery.done():
            return None
        if error := delivery.exception():
            return item | {"submission": None, "refusal": f"its code cannot be sent: {error}"}
        return item | {"submission": submission | {"copy": delivery.result()}}

    def _forget_old_deliveries(self) -> None:
        for key, (delivery, began) in list(self._deliveries.items()):
            if delivery.done() and time.monotonic() > began + _REDELIVER_SECONDS:
                del self._deliveries[key]

    def _with_offsets(self, order: Json) -> Json:
        if "log_prefix" not in order:
            return order
        if order["token"] not in self._mirrors:
            self._mirrors[order["token"]] = Mirror(order)
        return order | {"copied": self._mirrors[order["token"]].copied}

    def _copy_logs(self, jobs: Json) -> None:
        """Write what has come, and hold back each job whose ended attempt is not yet all here."""
        wanted = {order["token"] for order in self.plan["orders"] if "log_prefix" in order}
        self._mirrors = {token: it for token, it in self._mirrors.items() if token in wanted}
        for token, job in list(jobs.items()):
            job.pop("logs", None)
            if (attempts := job.pop("news", None)) is None or token not in self._mirrors:
                continue
            self._mirrors[token].write(attempts)
            for news, attempt in zip(attempts, job["attempts"], strict=True):
                if news.more:
                    self.wake.set()
                if news.more and "outcome" in attempt:
                    jobs.pop(token, None)

    async def sync(self, link: Link, machine: Machine, own: bool) -> Json:
        """Return the machine's report. A worker that is not its `own` can only stand in for it."""
        call = functools.partial(link.call, machine.address)
        self.wake.clear()
        orders, probes = self.plan["orders"], self.plan["probes"]
        if not own:
            orders, probes = (
                [order | {"withdraw": True, "submission": None} for order in orders],
                [],
            )
        orders, probes = (
            [ready for item in items if (ready := self._with_code(call, item))]
            for items in (orders, probes)
        )
        report = await call(
            "sync",
            machine.store,
            list(map(self._with_offsets, orders)),
            [probe for probe in probes if probe["submission"]],
        )
        if not report:
            raise Error("another worker has taken its address")
        report["probes"] += [probe for probe in probes if not probe["submission"]]
        for order in filter(lambda order: "refusal" in order, orders):
            report["jobs"][order["token"]]["refusal"] = order["refusal"]
        answers = [*report["probes"], *report["jobs"].values()]
        if any(answer.get("refusal") for answer in answers) or not (orders or self.plan["probes"]):
            self._forget_old_deliveries()
        self._copy_logs(report["jobs"])
        if orders and (not self._watch or self._watch.done()):
            self._watch = self._in_background(call("watch", report["changes"], _WATCH_SECONDS))
        return {**report, "present": own and report["present"]}


class Relay:
    def __init__(self, settings: Json, daemon: asyncio.StreamWriter) -> None:
        self._settings = settings
        self._daemon = daemon
        self._couriers = collections.defaultdict[str, Courier](Courier)

    async def _send(self, op: str, **members: object) -> None:
        self._daemon.write(_native.encode_json({"op": op, **members}) + b"\n")
        await self._daemon.drain()

    def take_plan(self, plan: Json) -> None:
        courier = self._couriers[plan["machine"]]
        courier.plan = plan
        courier.wake.set()

    async def _serve_machine(self, link: Link, id: str) -> None:
        courier = self._couriers[id]
        while (machine := link.find(id)) and (machine.id == id or courier.plan["orders"]):
            try:
                report = await courier.sync(link, machine, own=machine.id == id)
            except Error as error:
                print(f"lost the machine {machine.host}, as {error}", file=sys.stderr)
                link.forget(machine.address)
                break
            await self._send("report", **report, machine=id, host=machine.host)
            alarm = asyncio.get_running_loop().call_later(_POLL_SECONDS, courier.wake.set)
            await courier.wake.wait()
            alarm.cancel()
        await self._send("gone", machine=id)

    async def _serve(self, link: Link, serving: dict[str, "asyncio.Task[None]"]) -> None:
        while True:
            greetings = await link.discover()
            for id, task in list(serving.items()):
                if task.done():
                    serving.pop(id).result()
            busy = (id for id, courier in self._couriers.items() if courier.plan["orders"])
            for id in {*link.machines, *filter(link.find, busy)} - serving.keys():
                serving[id] = asyncio.create_task(self._serve_machine(link, id))
            if link.machines or link.problems or not greetings:
                await self._send("status", problem=None if link.machines else link.why_no_machine())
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
                await self._send("status", problem=_command_line.describe(error))
            for id, task in serving.items():
                task.cancel()
                await self._send("gone", machine=id)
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
        # The daemon has crashed, and the sweep should not wait for the user's next command.
        env = dict(entry.split("=", 1) for entry in settings["daemon_env"])
        subprocess.call([settings["daemon"], "--revive"], env=env)
    os._exit(0)  # Dask would take seconds to close the calls that are under way.


def main(settings: str) -> int:
    asyncio.run(_main(json.loads(settings)))
    return 0
