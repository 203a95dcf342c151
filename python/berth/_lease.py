"""Runs a command under a lease, through berth-lease, which works as `berth run` does."""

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
_EXIT_OWN_FAILURE = 125  # Codes from here up mean that berth could not run the command.


def slurm_warnings() -> list[signal.Signals]:
    """Return the signals with which Slurm may warn every process here, and which would end one.

    A lease's command starts with SIGUSR2 blocked, so that one is left out.
    """
    names = "SIGUSR1", "SIGHUP", "SIGINT", "SIGQUIT", "SIGALRM", "SIGXCPU"
    return [signal.Signals[name] for name in names] if os.environ.get("SLURM_JOB_ID") else []


def survive_slurm_warnings() -> None:
    """Catch each warning but SIGINT, which may be Ctrl-C. No child inherits a handler."""
    if warnings := slurm_warnings():
        for number in {*warnings, signal.SIGUSR2} - {signal.SIGINT}:
            signal.signal(number, lambda *_: None)


def describe_end(code: int) -> str:
    """Describe a `Popen.returncode` in words."""
    if code >= 0:
        return f"exited with code {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


class Lease:
    """A lease that lasts until its command ends, stop() is called, or the creating thread ends.

    With `gpu_mem="auto"`, berth may restart a worker's command. The command inherits `fds` each
    time. berth learns sizes for each distinct command, so pass anything that varies through `env`.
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
                start_new_session=True,  # A notebook interrupts its whole process group.
            )
        except BaseException:
            os.close(self._reports)
            raise
        finally:
            os.close(theirs)

    def fileno(self) -> int:
        """Return a descriptor that is readable when messages arrive or the lease ends."""
        return self._reports

    def messages(self) -> list[str]:
        """Wait for berth's notices and reasons for waiting. Return none if the lease has ended."""
        text = os.read(self._reports, 1 << 16).decode(errors="replace")
        lines = [line.removeprefix("berth: ") for line in text.splitlines()]
        if lines:
            self._last_message = lines[-1]
        return lines

    def withdraw(self) -> None:
        """Stop waiting for the lease. A command that has started runs on, and does not fail."""
        self._process.send_signal(signal.SIGUSR2)

    def stop(self) -> None:
        """Stop waiting for the lease, or end the command if it has started."""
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
        """Return the reason why the lease ended before its command was ready."""
        code = self.wait()
        if code == _EXIT_REFUSED and self._last_message:
            return Refused(self._last_message)
        if code >= _EXIT_OWN_FAILURE and self._last_message:
            return Error(self._last_message)
        return Error(f"the process that was to hold the lease {describe_end(code)}")


def check(options: Sequence[str]) -> None:
    """Raise an error if these options are invalid, or ask for what can never be granted."""
    dry_run = Lease([*options, "dry-run"], ["/bin/sh"], stdout=subprocess.DEVNULL)
    if dry_run.wait() != 0:
        raise dry_run.failure()
