"""The command of an executor's lease. It forks the workers, and runs no task itself.

So it outlives a worker's crash to report it, a new worker needs neither a new lease nor a new
interpreter, and SIGTERM ends the lease whatever handler a task has installed.
"""

import contextlib
import importlib
import json
import os
import signal
import sys
import traceback
from typing import NoReturn

from ._lease import describe_end
from ._link import SETTINGS_VARIABLE, Link
from ._memory import Meter, cuda_started
from ._spool import Spool
from ._worker import Worker, flush_output


class Server:
    def __init__(self) -> None:
        self._environment = dict(os.environ)
        self._settings = json.loads(os.environ.pop(SETTINGS_VARIABLE))
        self._link = Link.inherit(self._settings["fds"])
        self._meter = Meter()
        self._imports = Spool.create()  # the modules that the last worker had and we have not
        self._tried: set[str] = set()
        # That variable was only to find this package with, and is not for a task's children.
        if self._settings["pythonpath"] is None:
            del os.environ["PYTHONPATH"]
        else:
            os.environ["PYTHONPATH"] = self._settings["pythonpath"]

    def serve(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        if not self._settings["shunned"]:  # else this process has started over, unseen
            self._link.send("hello", os.getpid())
        while order := self._link.receive():
            if order != ("fork", os.getpid()):
                continue  # it was for the server before a restart
            ending = describe_end(self._run_worker())
            cause = self._meter.refusal()
            self._link.send("died", f"{ending}; before that, it ran {cause}" if cause else ending)
            if self._meter.allocated():
                return  # a task's children hold GPU memory, and go only with the lease
            if self._settings["fresh"]:
                self._import_ahead()

    def _stop(self, number: int, frame: object) -> None:
        self._link.send("stopping")
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def _run_worker(self) -> int:
        self._imports.clear()
        flush_output()
        # Held back, so that the child cannot take it for ours before it has reset the handler.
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
            Worker(self._link, self._meter, fresh=self._settings["fresh"]).serve()
            self._imports.append(
                (sys.path, [name for name in [*sys.modules] if name not in inherited])
            )
            code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            flush_output()
            os._exit(code)

    def _import_ahead(self) -> None:
        """Import what the last task did, so that the next finds it done."""
        for sys.path[:], names in self._imports.read():
            for name in names:
                package = name.partition(".")[0]
                if name in self._tried or package in self._settings["shunned"]:
                    continue
                self._tried.add(name)
                with contextlib.suppress(Exception, SystemExit):
                    importlib.import_module(name)
                if cuda_started():
                    self._start_over(package)
        signal.signal(signal.SIGTERM, self._stop)

    def _start_over(self, culprit: str) -> NoReturn:
        """No fork of this process could use CUDA now, so that package is left to the workers."""
        self._settings["shunned"].append(culprit)
        for fd in self._settings["fds"]:
            os.set_inheritable(fd, True)
        flush_output()
        environment = self._environment | {SETTINGS_VARIABLE: json.dumps(self._settings)}
        os.execve(sys.executable, sys.orig_argv, environment)


if __name__ == "__main__":
    Server().serve()
