"""A command under a lease. berth-lease waits for it and runs the command, as `berth run` does."""

import logging
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import Literal

from . import _native
from ._errors import Error, Refused

log = logging.getLogger("berth")

_EXIT_REFUSED = 2


def describe_end(code: int) -> str:
    """Put a `Popen.returncode` in words."""
    if code >= 0:
        return f"exited with code {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


class Lease:
    """It lasts until its command ends, stop() is called, or the thread that made it ends.

    With `gpu_mem="auto"` a worker's command may be ended and begun again; `fds` reach it each time.
    The command is the key under which sizes are learned, so pass what varies through `env`.
    """

    def __init__(
        self,
        options: Sequence[str],
        command: Sequence[str],
        *,
        role: Literal["worker", "holder"] = "worker",
        env: Mapping[str, str] | None = None,
        fds: Sequence[int] = (),
        stdin: int = subprocess.DEVNULL,
        stdout: int | None = None,
    ) -> None:
        program = _native.prefix() / "lib/berth/berth-lease"
        flags = [_native.encode(f"--{option}") for option in options]
        self._last_message = ""
        self._reports, theirs = os.pipe()
        try:
            self._process = subprocess.Popen(
                [program, str(theirs), str(os.getpid()), role, *flags, "--", *command],
                env={**os.environ, **(env or {})},
                stdin=stdin,
                stdout=stdout,
                pass_fds=(theirs, *fds),
                start_new_session=True,  # a notebook's interrupt goes to its whole process group
            )
        except BaseException:
            os.close(self._reports)
            raise
        finally:
            os.close(theirs)

    def fileno(self) -> int:
        """Readable when there are messages, or the lease has ended."""
        return self._reports

    def messages(self) -> list[str]:
        """Wait for berth's notices and reasons for waiting. There are none once it has ended."""
        text = os.read(self._reports, 1 << 16).decode(errors="replace")
        lines = [line.removeprefix("berth: ") for line in text.splitlines()]
        if lines:
            self._last_message = lines[-1]
        return lines

    def withdraw(self) -> None:
        """Give up the wait. A command that has begun is spared, so its job does not fail."""
        self._process.send_signal(signal.SIGUSR2)

    def stop(self) -> None:
        """Give up the wait, or end the command."""
        self._process.terminate()

    def wait(self) -> int:
        """Wait until the whole process tree has ended, and return the command's status."""
        if self._reports >= 0:
            while self.messages():
                pass
            os.close(self._reports)
            self._reports = -1
        return self._process.wait()

    def failure(self) -> Error:
        """Why a lease ended before its command had begun to work."""
        code = self.wait()
        if code == _EXIT_REFUSED and self._last_message:
            return Refused(self._last_message)
        if code >= 125 and self._last_message:
            return Error(self._last_message)
        return Error(f"the process that was to hold the lease {describe_end(code)}")


def check(options: Sequence[str]) -> None:
    """Raise now if these options are wrong, or ask for what can never be granted."""
    trial = Lease([*options, "dry-run"], ["/bin/sh"], stdout=subprocess.DEVNULL)
    if trial.wait() != 0:
        raise trial.failure()
