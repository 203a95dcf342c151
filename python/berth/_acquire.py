"""berth.acquire(), which takes a lease for a process that is already running."""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import os
import select
import threading
import warnings
from fractions import Fraction
from typing import TYPE_CHECKING

from ._errors import Refused
from ._lease import Lease, log, slurm_warnings
from ._memory import cuda_started
from ._options import LeaseOptions, spell

if TYPE_CHECKING:
    from typing_extensions import Unpack

# These variables put the process inside the job. CUDA then finds the job's GPUs, and an executor
# divides the job's lease.
_VARIABLES = (
    "BERTH_JOB_ID",
    "BERTH_GPU_UUIDS",
    "BERTH_LEASE",
    "BERTH_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_VISIBLE_DEVICES",
)

_held: list[Booking] = []
os.register_at_fork(after_in_child=_held.clear)


def _hold_command() -> list[str]:
    """Return a command that prints the variables' values, and then runs until it reads a line."""
    traps = "".join(f"trap '' {number.value}; " for number in slurm_warnings())
    return ["/bin/sh", "-c", f'{traps}echo "${" $".join(_VARIABLES)}"; read -r _']


class Booking:
    """The GPUs that acquire() returned. The process holds them until release() or until it ends."""

    id: str
    gpu_uuids: list[str]

    def __init__(self, options: list[str]) -> None:
        granted: concurrent.futures.Future[list[str]] = concurrent.futures.Future()
        self._saved_environment = {name: os.environ.get(name) for name in _VARIABLES}
        released, self._release_fd = os.pipe()
        # A lease ends with the thread that requested it, and the caller's thread may end early.
        self._thread = threading.Thread(
            target=self._hold, args=(options, released, granted), name="berth.acquire", daemon=True
        )
        self._thread.start()
        try:
            values = dict(zip(_VARIABLES, granted.result(), strict=True))
        except BaseException:
            self._give_back()
            raise
        os.environ.update(values)
        self.id = values["BERTH_JOB_ID"]
        self.gpu_uuids = [uuid for uuid in values["BERTH_GPU_UUIDS"].split(",") if uuid]
        _held.append(self)

    @staticmethod
    def _hold(
        options: list[str], released: int, granted: concurrent.futures.Future[list[str]]
    ) -> None:
        output, theirs = os.pipe()
        events = select.poll()
        try:
            lease = Lease(options, _hold_command(), role="holder", stdin=released, stdout=theirs)
            for source in output, released, lease.fileno():
                events.register(source, select.POLLIN)
            while output not in (ready := dict(events.poll())):
                if released in ready:
                    lease.stop()
                if released in ready or not (messages := lease.messages()):
                    raise lease.failure()
                for message in messages:
                    log.warning("berth: %s", message)
            granted.set_result(os.read(output, 1 << 16).decode().rstrip("\n").split(" "))
            lease.wait()
        except Exception as error:
            granted.set_exception(error)
        finally:
            for fd in output, theirs, released:
                os.close(fd)

    def _give_back(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._release_fd, b"\n")
        os.close(self._release_fd)
        self._thread.join()

    def release(self) -> None:
        """Give the GPUs back. Any memory still held on them then counts as a foreign process's."""
        if self not in _held:
            return
        _held.remove(self)
        for name, value in self._saved_environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._give_back()

    def __enter__(self) -> Booking:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        state = "held" if self in _held else "released"
        return f"<berth.Booking of job {self.id}, {state}: {', '.join(self.gpu_uuids) or 'no GPU'}>"


@atexit.register
def _release_at_exit() -> None:
    for booking in _held.copy():
        booking.release()


def acquire(**options: Unpack[LeaseOptions]) -> Booking:
    """Wait for GPUs, reserve them for this process, and set CUDA_VISIBLE_DEVICES to them.

    Call it before the first use of CUDA. A share, such as `gpu_mem="8G"`, is reserved but not
    enforced, because the guard can be loaded only when a process starts.
    """
    if _held:
        raise Refused(f"this process holds job {_held[0].id} already; release() that booking first")
    if options.get("gpu_mem") == "auto":
        raise Refused(
            "gpu_mem='auto' may restart a process, so it cannot book for one; give a size"
        )
    booking = Booking(spell(options, LeaseOptions))
    if options.get("gpu_mem") or 0 < Fraction(options.get("gpus") or 0) < 1:
        log.warning("berth: the share is booked but not enforced, as this process has no guard")
    if booking.gpu_uuids and cuda_started():
        warnings.warn(
            "CUDA has started in this process and will not see the booking; choose its GPUs by "
            "Booking.gpu_uuids, or restart and call berth.acquire() first",
            RuntimeWarning,
            stacklevel=2,
        )
    return booking
