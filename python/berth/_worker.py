"""The process that runs an executor's tasks."""

import contextlib
import select
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from ._link import Link
from ._memory import Meter
from ._pickling import main_globals
from ._spool import Parcel


def flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()


def add_cause(error: BaseException, cause: str) -> None:
    """Add to an exception's message where that is plain text, and else to its notes."""
    if len(error.args) == 1 and str(error) == error.args[0]:
        error.args = (f"{error}\nberth: {cause}",)
    if cause not in str(error):
        vars(error).setdefault("__notes__", []).append(f"berth: {cause}")


class Worker:
    def __init__(self, link: Link, meter: Meter, *, fresh: bool) -> None:
        self._link = link
        self._meter = meter
        self._fresh = fresh
        self._loaded: Parcel | None = None
        self._function: Callable[..., Any]

    def serve(self) -> None:
        """Run tasks until the caller hangs up, or this process should not run another."""
        if not self._initialize():
            self._link.send("broken")
            return
        self._link.send("ready")
        events = select.poll()
        events.register(self._link.tickets, select.POLLIN)
        events.register(self._link.socket, select.POLLIN)
        while all(event == (self._link.tickets, select.POLLIN) for event in events.poll()):
            if self._link.take_tickets(1):
                started = time.monotonic()
                usable = self._run_batch()
                self._link.send("done" if usable else "spent", time.monotonic() - started)
                if not usable:
                    return

    def _initialize(self) -> bool:
        try:
            sys.path[:], sys.argv[:], parcel = next(self._link.tasks.read())
            initializer, arguments = self._link.tasks.unpack(parcel)
            if initializer:
                initializer(*arguments)
                main_globals.pin()
        except BaseException as error:
            self._link.results.append(self._failure(error))
            return False
        self._meter.keep()
        return True

    def _run_batch(self) -> bool:
        """Starts with one ticket in hand. Returns whether this process may go on."""
        link = self._link
        link.results.rewind()
        for position, (function, call) in enumerate(next(link.tasks.read())):
            if position and not link.take_tickets(1):
                break
            link.results.append(self._run(function, call))
            if self._fresh or not self._meter.reclaim():
                return False
        return True

    def _run(self, function: Parcel | None, call: Parcel) -> tuple[Parcel | None, str | None]:
        """Nothing of the task outlives this call, so that its GPU memory can be freed after it."""
        try:
            if function is not None and function is not self._loaded:
                self._load(function)
            own, arguments, keywords = self._link.tasks.unpack(call)
            value = (self._function if own is None else own)(*arguments, **keywords)
            return self._link.results.pack(value), None
        except BaseException as error:
            return self._failure(error)

    def _load(self, function: Parcel) -> None:
        # Equal pickles are equal functions, unless buffers were kept out of them.
        if function != self._loaded or len(function) > 1:
            self._loaded = None
            modules = len(sys.modules)
            self._function = self._link.tasks.unpack(function)
            # What a module loads as it is imported, it would load again in a new worker.
            if len(sys.modules) > modules:
                self._meter.keep()
        self._loaded = function

    def _failure(self, error: BaseException) -> tuple[Parcel | None, str]:
        """The exception, if it can be pickled, and its traceback."""
        if cause := self._meter.refusal():
            add_cause(error, cause)
        trace = "".join(traceback.format_exception(error))
        if cause and cause not in trace:  # notes are shown only from Python 3.11
            trace += f"berth: {cause}\n"
        try:
            return self._link.results.pack(error), trace
        except Exception:
            return None, trace
