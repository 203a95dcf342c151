"""The fork server, which is the command of an executor's lease. It runs no task itself.

The server survives a worker's crash, and reports it. A new worker needs neither a new lease nor a
new interpreter. SIGTERM ends the lease, whatever handler a task has installed.

This module must keep its name. The name is part of the command for which berth has learned sizes.
"""

import contextlib
import importlib
import json
import os
import signal
import sys
import traceback
from typing import NoReturn

from ._channel import SETTINGS_VARIABLE, Channel
from ._lease import describe_end, slurm_warnings
from ._memory import Meter, cuda_started
from ._record_buffer import RecordBuffer
from ._worker import Worker, flush_output


class ForkServer:
    def __init__(self) -> None:
        self._environment = dict(os.environ)
        self._settings = json.loads(os.environ.pop(SETTINGS_VARIABLE))
        self._channel = Channel.inherit(self._settings["fds"])
        # Importing one of these packages starts CUDA, so only workers may import them.
        self._cuda_packages: list[str] = self._settings["shunned"]
        self._meter = Meter()
        # Each worker lists here the modules that it imported and the server has not.
        self._imports = RecordBuffer.create()
        self._tried: set[str] = set()
        # PYTHONPATH was set only to find this package, so a task's children must not inherit it.
        if self._settings["pythonpath"] is None:
            del os.environ["PYTHONPATH"]
        else:
            os.environ["PYTHONPATH"] = self._settings["pythonpath"]

    def serve(self) -> None:
        # A warning is meant for the tasks. Each worker begins by unblocking every signal.
        signal.pthread_sigmask(signal.SIG_BLOCK, slurm_warnings())
        signal.signal(signal.SIGTERM, self._stop)
        # The executor does not need to know about a restart by _restart_without().
        if not self._cuda_packages:
            self._channel.send("hello", os.getpid())
        while message := self._channel.receive():
            if message != ("fork", os.getpid()):
                continue  # The message was for a worker or a server that has since ended.
            ending = describe_end(self._run_worker())
            cause = self._meter.refusal()
            self._channel.send(
                "died", f"{ending}; before that, it ran {cause}" if cause else ending
            )
            if self._meter.allocated():
                return  # A task's children hold GPU memory, and end only when the lease does.
            if self._settings["fresh"]:
                self._preimport()

    def _stop(self, number: int, frame: object) -> None:
        self._channel.send("stopping")
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def _run_worker(self) -> int:
        self._imports.clear()
        flush_output()
        # Block SIGTERM, so that the child cannot run the server's handler before it resets it.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        if (pid := os.fork()) == 0:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            self._become_worker()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _become_worker(self) -> NoReturn:
        code = 1
        try:
            inherited = set(sys.modules)
            # Unlike Python's own, NumPy's generator would give every fork the same numbers.
            if random := sys.modules.get("numpy.random"):
                random.seed()
            Worker(self._channel, self._meter, fresh=self._settings["fresh"]).serve()
            self._imports.append(
                (sys.path, [name for name in [*sys.modules] if name not in inherited])
            )
            code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            flush_output()
            os._exit(code)

    def _preimport(self) -> None:
        """Import the modules that the last task imported, so that the next worker inherits them."""
        for sys.path[:], names in self._imports.read():
            for name in names:
                package = name.partition(".")[0]
                if name in self._tried or package in self._cuda_packages:
                    continue
                self._tried.add(name)
                with contextlib.suppress(Exception, SystemExit):
                    importlib.import_module(name)
                if cuda_started():
                    self._restart_without(package)
        signal.signal(signal.SIGTERM, self._stop)

    def _restart_without(self, package: str) -> NoReturn:
        """Execute the server again. The package has started CUDA, so no fork could use it."""
        self._cuda_packages.append(package)
        for fd in self._settings["fds"]:
            os.set_inheritable(fd, True)
        flush_output()
        environment = self._environment | {SETTINGS_VARIABLE: json.dumps(self._settings)}
        os.execve(sys.executable, sys.orig_argv, environment)


if __name__ == "__main__":
    ForkServer().serve()
