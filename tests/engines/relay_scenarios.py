"""Runs a relay against this machine's daemon, with no Dask between. The argument names a case."""

import asyncio
import collections
import dataclasses
import json
import os
import pickle
import random
import sys
from pathlib import Path
from unittest import mock

from berth import Refused
from berth.dask import _machine
from berth.dask._link import Link
from berth.dask._relay import Relay

ROUNDS = 300
JUNK = [None, True, -1, 1 << 70, 0.5, "", "x", "\udcff", b"x", [], {}, [None], {"x": None}]
WORKER = "tcp://worker"

draws = random.Random(1)


def slots(value):
    """Yield the container and key of each value within this one."""
    value = vars(value) if dataclasses.is_dataclass(value) else value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def spoil(value):
    """Drop or replace one part."""
    whole = [value]
    container, key = draws.choice([*slots(whole)])
    if container is not whole and draws.random() < 0.3:
        del container[key]
    else:
        container[key] = draws.choice(JUNK)
    return whole[0]


class Cluster:
    """Stands for Dask's Client, with one worker in this process."""

    spoiled = None

    async def nthreads(self):
        return {WORKER: 1}

    async def run(self, function, protocol, question, workers):
        method, arguments = pickle.loads(question)
        if method == "watch":
            await asyncio.Event().wait()
        if (self.spoiled, method) == ("plan", "sync"):
            question = pickle.dumps((method, spoil(list(arguments))))
        answer = await function(protocol, question)
        if self.spoiled == method:
            is_cut = draws.random() < 0.05
            answer = answer[:-3] if is_cut else pickle.dumps(spoil(pickle.loads(answer)))
        return {WORKER: answer}


class Daemon:
    """Stands for the head's socket."""

    def __init__(self):
        self.messages = asyncio.Queue()

    def write(self, line):
        self.messages.put_nowait(json.loads(line))

    async def drain(self):
        pass


def plan(machine, token):
    submission = {
        "options": ["gpus=0"],
        "trials": {"format": 1, "command": ["echo", "loss: 1"]},
        "code": {"folder": os.getcwd(), "python_path": []},
        "origin": os.getcwd(),
        "head": {"store": "head", "job": "1.1", "earlier_attempts": 0},
    }
    order = {
        **{"token": token, "id": None, "stop": None, "fresh": True, "withdraw": False},
        **{"log_prefix": f"logs/{token}-", "earlier_attempts": 0, "known_attempts": 0},
        "submission": submission | {"head": submission["head"] | {"token": token}},
    }
    return {
        "machine": machine,
        "orders": [order],
        "probes": [{"batch": 1, "submission": submission}],
    }


class Head:
    def __init__(self):
        self.cluster, self.daemon = Cluster(), Daemon()
        self.link, self.relay = Link(self.cluster, "tcp://scheduler"), Relay({}, self.daemon)
        self.machine = _machine.machine.hello()["id"]

    async def greet(self):
        self.link._greetings[WORKER] = greeting = asyncio.create_task(self.link._greet(WORKER))
        await greeting

    async def exchange(self, token, spoiled=None):
        """Return the relay's first message after a plan with one order."""
        self.cluster.spoiled = spoiled
        self.relay.take_plan(plan(self.machine, token))
        await self.greet()
        serving = asyncio.create_task(self.relay._serve_machine(self.link, self.machine))
        reading = asyncio.create_task(self.daemon.messages.get())
        await asyncio.wait([serving, reading], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            serving.result()
        serving.cancel()
        message = await reading
        self.daemon.messages = asyncio.Queue()  # The relay may have got as far as a second one.
        return message

    async def report_on(self, token):
        """An order is left out until the relay has looked for its code."""
        while True:
            report = await self.exchange(token)
            assert report["op"] == "report", report
            if token in report["jobs"]:
                return report["jobs"][token]

    async def finish(self, token):
        while (await self.report_on(token))["unfinished"]:
            pass
        assert Path(f"logs/{token}-1.log").read_text() == "loss: 1\n"


async def malformed():
    """The relay goes on and tells its daemon something well formed. The machine serves on."""
    head, ops = Head(), collections.Counter()
    await head.finish("first")
    for number in range(ROUNDS):
        # A job that has ended has the fullest report, and a new one has its submission read.
        token, spoiled = ("first", "sync") if number % 3 else (f"t{number}", "plan")
        ops[(await head.exchange(token, spoiled))["op"]] += 1
    assert ops.keys() == {"report", "gone"}, ops
    for _ in range(ROUNDS // 10):
        head.cluster.spoiled = "hello"
        await head.greet()
        assert all(type(it.id) is type(it.host) is str for it in head.link.machines.values())
    await head.finish("last")


async def refused():
    """A head forgets a refused order, so no repeat of it may run, whichever side has restarted."""
    head = Head()
    with mock.patch.object(_machine, "_submit", side_effect=Refused("no GPU works")):
        assert (await head.report_on("order"))["refusal"] == "no GPU works"
    assert "id" not in await Head().report_on("order")
    _machine.machine = _machine.Machine()
    assert "id" not in await head.report_on("order")
    await head.finish("next")


asyncio.run(globals()[sys.argv[1]]())
