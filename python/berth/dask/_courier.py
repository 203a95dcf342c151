"""The relay's exchange with one machine: its plan and code go out, and its report comes back."""

import asyncio
import functools
import json
import time
from typing import Any

from . import _code
from ._link import Link, Machine
from ._logs import Mirror

_WATCH_SECONDS = 10

# After a refusal or an idle spell, the code is looked for again if the last look is this old.
_REDELIVER_SECONDS = 10

Json = dict[str, Any]


class Courier:
    """Serves one machine, so that a machine that hangs holds up no other."""

    def __init__(self) -> None:
        self.plan: Json = {"orders": [], "probes": []}
        self.wake = asyncio.Event()
        self._sent: set[str] = set()  # The tokens of the plan that may have reached the machine.
        self._returned: set[str] = set()
        # The daemon forgets a token that has no job, so that must not start before the next plan.
        self._disowned: set[str] = set()
        self._mirrors: dict[str, Mirror] = {}
        self._deliveries: dict[str, tuple[asyncio.Task[Any], float]] = {}
        self._watch: asyncio.Task[Any] | None = None

    def take_plan(self, plan: Json) -> None:
        tokens = {order["token"] for order in plan["orders"]}
        self._sent &= tokens
        self._returned &= tokens
        self._disowned &= tokens
        self.plan = plan
        self.wake.set()

    def return_unsent(self) -> list[str]:
        """Return the tokens that the machine has surely not been sent, and never send them."""
        unsent = {order["token"] for order in self.plan["orders"] if order["fresh"]} - self._sent
        self._returned |= unsent
        return sorted(unsent)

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
        code = _code.with_version(submission["code"])
        key = json.dumps(code)
        if key not in self._deliveries:
            delivery = self._in_background(_code.deliver(call, code))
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
            if (pieces := job.pop("news", None)) is None or token not in self._mirrors:
                continue
            self._mirrors[token].write(pieces, job["attempts"])
            for news, attempt in zip(pieces, job["attempts"], strict=True):
                if news.more:
                    self.wake.set()
                if news.more and "outcome" in attempt:
                    jobs.pop(token, None)

    async def sync(self, link: Link, machine: Machine, own: bool) -> Json:
        """Return the machine's report. A worker that is not its `own` can only stand in for it."""
        call = functools.partial(link.call, machine.address)
        self.wake.clear()
        orders = [order for order in self.plan["orders"] if order["token"] not in self._returned]
        withdrawn = {"withdraw": True, "submission": None}
        orders = [
            order | withdrawn if not own or order["token"] in self._disowned else order
            for order in orders
        ]
        probes = self.plan["probes"] if own else []
        orders, probes = (
            [ready for item in items if (ready := self._with_code(call, item))]
            for items in (orders, probes)
        )
        self._sent.update(order["token"] for order in orders)
        report = await call(
            "sync",
            machine.store,
            list(map(self._with_offsets, orders)),
            [probe for probe in probes if probe["submission"]],
        )
        report["probes"] += [probe for probe in probes if not probe["submission"]]
        for order in filter(lambda order: "refusal" in order, orders):
            report["jobs"][order["token"]]["refusal"] = order["refusal"]
        self._disowned.update(token for token, job in report["jobs"].items() if "id" not in job)
        answers = [*report["probes"], *report["jobs"].values()]
        if any(answer.get("refusal") for answer in answers) or not (orders or self.plan["probes"]):
            self._forget_old_deliveries()
        self._copy_logs(report["jobs"])
        is_busy = any(job.get("unfinished") for job in report["jobs"].values())
        if is_busy and (not self._watch or self._watch.done()):
            self._watch = self._in_background(call("watch", report["changes"], _WATCH_SECONDS))
        return {**report, "present": own and report["present"]}
