"""What a Dask worker does for a head. It passes the head's orders to this machine's daemon.

The head makes each call through `Client.run`. Any of them may be repeated, or its answer lost.
"""

import asyncio
import concurrent.futures
import contextlib
import logging
import os
import pickle
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from typing import IO, Any

from .. import _native
from .._errors import Error, Refused
from . import _code, _logs, _packing

# Raise this when a head and a machine of different releases could misunderstand each other.
PROTOCOL = 1

# A worker has this resource if it was started with --sweeps.
RESOURCE = "BERTH_SWEEPS"

_FOR_DAEMON = ("token", "id", "stop", "withdraw", "timeout")

Json = dict[str, Any]


def _ask(op: str, **members: object) -> Any:
    return _native.call_json("private_for_head", _native.encode_json({**members, "op": op}))


def _submit(submission: Json) -> Any:
    folder = submission.get("copy") or submission["code"]["folder"]
    if not os.path.isdir(folder):
        raise Refused(f"the folder {folder} no longer exists")
    return _ask("submit-for-head", **submission)


def _probe(probe: Json) -> Json:
    try:
        return {"batch": probe["batch"], "room": _submit(probe["submission"])["room"]}
    except Error as error:
        return {"batch": probe["batch"], "refusal": str(error)}


def _has_files(folder: str) -> bool:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return any(True for _ in entries)
    return False


class Machine:
    """The head may call any public method. Each call runs in a thread."""

    start_packing = staticmethod(_packing.start)
    read_packed = staticmethod(_packing.read)
    abandon_packing = staticmethod(_packing.abandon)

    def __init__(self) -> None:
        self.leaving = False  # The worker is about to stop, so it gives back the waiting jobs.
        self.synced_at = float("-inf")  # When the last sync that has ended began.
        self._lock = threading.Lock()
        self._disowned: set[str] = set()  # These tokens have been reported as having no job.
        self._archives: dict[str, IO[bytes]] = {}

    def hello(self) -> Json:
        """Each lease or list of GPUs counts as a machine, as a job can wait for only one."""
        id = _ask("orders")["store"]
        if lease := os.environ.get("BERTH_LEASE"):
            id += f"/lease {lease}"
        elif gpus := os.environ.get("CUDA_VISIBLE_DEVICES"):
            id += f"/gpus {gpus}"
        return {"id": id, "host": socket.gethostname()}

    def survey(self, submission: Json) -> Json:
        """Say how many such jobs would run here at once, or why none can."""
        try:
            return dict(_ask("submit-for-head", **submission, capacity=True))
        except Refused as error:
            return {"refusal": str(error)}

    def sync(self, store: str, orders: list[Json], probes: list[Json]) -> Json:
        """Carry out a plan, as in src/daemon/cluster/relay.h, and report on its jobs."""
        began, leaving = time.monotonic(), self.leaving
        if leaving:
            orders, probes = [order | {"withdraw": True} for order in orders], []
        with self._lock:
            if orders and _ask("orders")["store"] != store:
                raise Error("its queue has been replaced")
            refusals = {order["token"]: self._start(order) for order in orders}
            report = _ask(
                "orders", orders=[{key: it.get(key) for key in _FOR_DAEMON} for it in orders]
            )
            # The head forgets such a token, but a call that it has given up on may still bring it.
            self._disowned.update(token for token, job in report["jobs"].items() if "id" not in job)
        for order in orders:
            job = report["jobs"][order["token"]]
            job["refusal"] = refusals[order["token"]]
            for attempt in job.get("attempts", []):
                attempt["left_files"] = "outcome" in attempt and _has_files(attempt["folder"])
            if "copied" in order and "id" in job:
                job["news"] = _logs.read(job, order["copied"], len(orders))
        self.synced_at = began
        return {**report, "probes": list(map(_probe, probes)), "present": not leaving}

    def _start(self, order: Json) -> str | None:
        """Submit an order's job if it is new, and return the refusal if there is one."""
        if order["id"]:
            return None
        unwanted = order["stop"] or order["withdraw"] or order["token"] in self._disowned
        if unwanted or not order.get("submission"):
            return None
        try:
            _submit(order["submission"])
        except Refused as error:
            return str(error)
        return None

    def watch(self, changes: int, seconds: float) -> None:
        """Return when a job has started, reached a rung or ended, since the sync with `changes`."""
        _ask("watch", changes=changes, timeout=seconds)

    def digests(self, code: Json, paths: list[str]) -> list[bytes | None] | None:
        return _code.digests(code, paths) if os.path.isdir(code["folder"]) else None

    def find_snapshot(self, code: Json) -> Any:
        return _ask("place-code", code=code)["copy"]

    def receive(self, code: Json, offset: int, data: bytes) -> None:
        if offset == 0:
            self._archives[code["version"]] = tempfile.TemporaryFile()  # noqa: SIM115
        os.pwrite(self._archives[code["version"]].fileno(), data, offset)

    def unpack(self, code: Json) -> Any:
        with self._archives.pop(code["version"]) as archive:
            return _ask("place-code", code=code, archive=f"/proc/self/fd/{archive.fileno()}")[
                "copy"
            ]


machine = Machine()


def _in_thread(method: Callable[..., Any], *arguments: object) -> "asyncio.Future[Any]":
    """Python would wait for a pool's threads at exit, and a watch lasts for seconds."""
    future = concurrent.futures.Future[Any]()

    def run() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(method(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)


async def answer(protocol: int, question: bytes) -> bytes:
    """Call a method of the machine. Both sides pickle, as Dask can carry only valid UTF-8."""
    try:
        if protocol != PROTOCOL:
            raise Error("it has another version of berth; install the same one everywhere")
        method, arguments = pickle.loads(question)
        return pickle.dumps(await _in_thread(getattr(machine, method), *arguments))
    except (Error, OSError) as error:
        return pickle.dumps(Error(str(error)))


# A worker would otherwise log a line for each call, which is one a second.
logging.getLogger("distributed.worker").addFilter(lambda record: record.args != (answer.__name__,))
