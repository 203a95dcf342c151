"""The Python half of `berth sweep --dask`. src/cli/dask/sweep.c describes their messages."""

import asyncio
import collections
import concurrent.futures
import contextlib
import json
import logging
import os
import queue
import socket
import time
import uuid
from collections.abc import Callable
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker, Security

from .._errors import Error, Refused
from ._connect import check_scheduler

_TICK_SECONDS = 0.5
_NO_WORKERS_TIMEOUT = "60s"
_ROUNDING = 1e-9  # Without this, rounding could make three thirds less than a whole.

Outcome = tuple[str, bytes] | BaseException


def _trial_task() -> Callable[[str], Any]:
    """Return a local function. Dask pickles it by value, so the scheduler does not need berth."""

    def trial(spec: str) -> Any:
        from berth.dask._trial import run

        return run(spec)

    return trial


def _describe(resources: dict[str, float]) -> str:
    return ", ".join(f"{name}={amount:.12g}" for name, amount in resources.items())


class Parent:
    """The connection to the `berth sweep` that started this process, which exits if that ends."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.settimeout(None)
        self._answers = self._socket.makefile("rb")

    def send(self, op: str, **members: object) -> None:
        try:
            self._socket.sendall(json.dumps({"op": op, **members}).encode() + b"\n")
        except OSError:
            raise SystemExit(1) from None

    def next_trial(self) -> Any:
        self.send("next")
        with contextlib.suppress(OSError):
            if line := self._answers.readline():
                return json.loads(line)
        raise SystemExit(1)


class Sweep:
    """Gives Dask only as many trials as can run at once, so that none waits behind a long one."""

    def __init__(self, client: Client, parent: Parent, settings: dict[str, Any]) -> None:
        self._client = client
        self._parent = parent
        self._settings = settings
        self._needed: dict[str, float] = settings["resources"]
        self._topic = f"berth-sweep-{uuid.uuid4().hex}"
        self._unsent = settings["size"]
        self._in_flight: dict[Future, Any] = {}
        self._ended: queue.SimpleQueue[tuple[Future, Outcome]] = queue.SimpleQueue()
        self._starts = collections.Counter[str]()
        self._had_workers_at = time.monotonic()

    def run(self) -> None:
        self._client.subscribe_topic(self._topic, lambda event: self._starts.update([event[1]]))
        while self._unsent or self._in_flight:
            capacity = self._cluster_capacity()
            limit = min(capacity, self._settings["max_parallel"] or capacity)
            while self._unsent and len(self._in_flight) < limit:
                self._submit(self._parent.next_trial())
            running = sum(trial["id"] in self._starts for trial in self._in_flight.values())
            why = "" if capacity else "waiting for a worker; 'berth worker ADDRESS' adds a machine"
            self._parent.send("progress", running=min(running, capacity), why=why)
            with contextlib.suppress(queue.Empty):
                self._finish(*self._ended.get(timeout=_TICK_SECONDS))

    def _task_capacity(self, worker: dict[str, Any]) -> int:
        """Return how many of the sweep's tasks Dask runs at once on a worker.

        This is Dask's rule, of threads and resources, and grants nothing. Each task then asks the
        daemon on its own machine for a lease, and waits if the trial does not fit yet.
        """
        fits = (
            worker["resources"].get(name, 0) / amount
            for name, amount in self._needed.items()
            if amount
        )
        return int(min([worker["nthreads"], *fits]) + _ROUNDING)

    def _cluster_capacity(self) -> int:
        if not (scheduler := self._client.scheduler):
            raise ConnectionResetError
        everyone = self._client.sync(scheduler.identity, n_workers=-1)["workers"]
        ours = [worker for worker in everyone.values() if "GPU_MEMORY" in worker["resources"]]
        if capacity := sum(map(self._task_capacity, ours)):
            self._had_workers_at = time.monotonic()
            return capacity
        if ours and self._unsent == self._settings["size"]:
            most = {name: max(w["resources"].get(name, 0) for w in ours) for name in self._needed}
            raise Refused(
                f"a trial needs {_describe(self._needed)}, but no worker has more than "
                f"{_describe(most)}; ask for less, or start larger workers"
            )
        timeout = dask.config.get("distributed.scheduler.no-workers-timeout") or _NO_WORKERS_TIMEOUT
        if time.monotonic() > self._had_workers_at + parse_timedelta(timeout):
            raise Error(
                f"no worker could take a trial for {timeout}; start some with "
                f"'berth worker {self._settings['address']}'"
            )
        return 0

    def _submit(self, trial: dict[str, Any]) -> None:
        spec = trial | {name: self._settings[name] for name in ("lease", "retries")}
        future = self._client.submit(
            _trial_task(),
            json.dumps(spec | {"cwd": os.getcwd(), "topic": self._topic}),
            key=f"{self._topic}-{trial['id']}",
            resources={"GPU_MEMORY": 0, **self._needed},  # Only berth's workers have GPU_MEMORY.
        )
        self._unsent -= 1
        self._in_flight[future] = trial
        future.add_done_callback(self._fetch)

    def _fetch(self, future: Future) -> None:
        """Fetch a result in another thread. If its machine has just died, this awaits a rerun."""
        try:
            self._ended.put((future, future.result()))
        except BaseException as error:
            self._ended.put((future, error))

    def _finish(self, future: Future, outcome: Outcome) -> None:
        if future.cancelled():
            raise ConnectionResetError
        if isinstance(outcome, BaseException):
            reason = "lost" if isinstance(outcome, KilledWorker) else "launch"
            job: dict[str, Any] = {"state": "failed", "reason": reason, "message": str(outcome)}
            log = b""
        else:
            job, log = json.loads(outcome[0]), outcome[1]
        trial = self._in_flight.pop(future)
        job["attempts"] = max(job.get("attempts", 0), self._starts.pop(trial["id"], 0))
        future.release()
        try:
            with open(os.open(trial["log"], os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(log)
        except OSError as error:
            raise Error(f"cannot write {trial['log']}: {error.strerror}") from None
        self._parent.send("ended", index=int(trial["id"]) - 1, job=job)


def _run(parent: Parent, settings: dict[str, Any]) -> None:
    address = settings["address"]
    asyncio.run(check_scheduler(address, Security().get_connection_args("client")))
    with Client(address) as client:
        try:
            Sweep(client, parent, settings).run()
        except (OSError, concurrent.futures.CancelledError):
            raise Error(
                f"lost the Dask scheduler at {address}; start it, and sweep again"
            ) from None


def main(settings: str) -> int:
    logging.disable()  # Dask's messages would break the progress bar.
    read = json.loads(settings)
    parent = Parent(read["socket"])
    try:
        _run(parent, read)
    except Error as error:
        parent.send("failed", why=str(error), refused=isinstance(error, Refused))
    return 0
