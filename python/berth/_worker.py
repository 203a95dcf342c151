"""The process that runs an executor's tasks."""

import contextlib
import select
import socket
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from ._channel import Channel
from ._memory import Meter
from ._pickling import main_globals
from ._record_buffer import Pickled


def flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()


def add_cause(error: BaseException, cause: str) -> None:
    """Add the cause to an exception's message if that is plain text, and otherwise to its notes."""
    if len(error.args) == 1 and str(error) == error.args[0]:
        error.args = (f"{error}\nberth: {cause}",)
    if cause not in str(error):
        vars(error).setdefault("__notes__", []).append(f"berth: {cause}")


class Worker:
    def __init__(self, channel: Channel, meter: Meter, *, fresh: bool) -> None:
        self._channel = channel
        self._meter = meter
        self._fresh = fresh
        self._loaded: Pickled | None = None
        self._function: Callable[..., Any]

    def serve(self) -> None:
        """Run tasks until the executor closes the channel, or this process must be replaced."""
        if not self._initialize():
            self._channel.send("broken")
            return
        self._channel.send("ready")
        events = select.poll()
        events.register(self._channel.permits, select.POLLIN)
        events.register(self._channel.socket, select.POLLIN)
        while True:
            if events.poll() != [(self._channel.permits, select.POLLIN)]:
                if self._channel.receive(socket.MSG_DONTWAIT) != ("trim",):
                    return
                self._channel.tasks.drop_pages()
            elif self._channel.take_permits(1):
                started = time.monotonic()
                usable = self._run_batch()
                self._channel.send("done" if usable else "spent", time.monotonic() - started)
                if not usable:
                    return

    def _initialize(self) -> bool:
        try:
            sys.path[:], sys.argv[:], pickled = next(self._channel.tasks.read())
            initializer, arguments = self._channel.tasks.unpack(pickled)
            if initializer:
                initializer(*arguments)
                self._channel.results.append(main_globals.pin())
        except BaseException as error:
            self._channel.results.append(self._failure(error))
            return False
        self._meter.set_baseline()
        return True

    def _run_batch(self) -> bool:
        """Run a batch whose first permit is taken. Return whether this process may run more."""
        channel = self._channel
        channel.results.rewind()
        for position, (function, call) in enumerate(next(channel.tasks.read())):
            if position and not channel.take_permits(1):
                break
            channel.results.append(self._run(function, call))
            if self._fresh or not self._meter.reclaim():
                return False
        return True

    def _run(self, function: Pickled | None, call: Pickled) -> tuple[Pickled | None, str | None]:
        """Run one task. No reference to its objects outlives this call, so they can be freed."""
        try:
            if function is not None and function is not self._loaded:
                self._load(function)
            own, arguments, keywords = self._channel.tasks.unpack(call)
            value = (self._function if own is None else own)(*arguments, **keywords)
            return self._channel.results.pack(value), None
        except BaseException as error:
            return self._failure(error)

    def _load(self, function: Pickled) -> None:
        # Equal pickles give equal functions, unless they have out-of-band buffers.
        if function != self._loaded or len(function) > 1:
            self._loaded = None
            modules = len(sys.modules)
            self._function = self._channel.tasks.unpack(function)
            # Memory that a module allocates on import would be allocated again in a new worker.
            if len(sys.modules) > modules:
                self._meter.set_baseline()
        self._loaded = function

    def _failure(self, error: BaseException) -> tuple[Pickled | None, str]:
        """Return the pickled exception, or None if it cannot be pickled, and its traceback."""
        if cause := self._meter.refusal():
            add_cause(error, cause)
        trace = "".join(traceback.format_exception(error))
        if cause and cause not in trace:  # Python shows notes only from 3.11.
            trace += f"berth: {cause}\n"
        try:
            return self._channel.results.pack(error), trace
        except Exception:
            return None, trace
