"""Makes work wait until its share of a GPU is free.

Ray gives a share away when a task returns or an actor disconnects, although the old process may
hold its memory for much longer. Free memory alone does not show whether that has happened, because
it may be owed to a neighbour that has not allocated yet. So the workers of a node publish a claim
while their work runs. Memory that no claim accounts for is a leftover, and work begins when the
claims and the leftovers fit on the GPU together.
"""

import contextlib
import fcntl
import functools
import json
import logging
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import _native

log = logging.getLogger("berth")

_WAIT_SECONDS = 30.0
_POLL_SECONDS = 0.05

# Work does not wait for this little, which a display or an idle CUDA context may hold for good.
_SLACK_BYTES = 1 << 30


class Claim(NamedTuple):
    gpus: list[str]  # Each is an entry of CUDA_VISIBLE_DEVICES.
    fraction: float  # This much of each GPU is claimed.
    ledger: str  # This path is empty for whole GPUs, whose use is not counted.


class _Room(NamedTuple):
    """One GPU as a new claim finds it, in bytes."""

    share: int
    unclaimed: int  # The capacity, less every share including the new one.
    leftover: int

    @property
    def shortfall(self) -> int:
        return self.leftover - self.unclaimed

    def admits(self, stuck: int) -> bool:
        """Whether to begin, given that `stuck` bytes of leftovers have outlasted a wait before."""
        slack = min(_SLACK_BYTES, self.share // 2)
        only_stuck = self.unclaimed >= -slack and self.leftover <= stuck + slack
        return self.shortfall <= slack or only_stuck


@functools.cache
def _find_gpu(name: str) -> int | None:
    device: int | None = _native.library().berth_private_find_gpu(_native.encode(name))
    return device


def _measure(name: str, claim: Claim, others: list[Claim]) -> _Room | None:
    """Return None if the driver does not report the GPU's memory."""
    library, device, gpu = _native.library(), _find_gpu(name), _native.Gpu()
    if not device or not library.berth_private_measure_gpu(device, gpu):
        return None
    claims = [claim, *(other for other in others if name in other.gpus)]
    shares = [int(each.fraction * gpu.capacity) for each in claims]
    charged = sum(library.berth_private_charged(each.ledger.encode(), gpu.uuid) for each in claims)
    return _Room(shares[0], gpu.capacity - sum(shares), max(gpu.capacity - gpu.free - charged, 0))


class Board:
    """The file in which the workers of one node publish their claims.

    It holds {"claims": {PID: CLAIM}, "stuck": {GPU: BYTES}}, guarded by a lock on byte 0. A claim
    counts while its process locks byte PID, so that it ends with the process, and no fork keeps it.
    """

    def __init__(self, path: Path) -> None:
        # Closing any descriptor of the file would drop this process's locks.
        self._fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._lock = threading.RLock()
        self._holders = 0  # Capped work may call other capped work, which shares its claim.

    @contextlib.contextmanager
    def hold(self, claim: Claim, *, wait: bool) -> Iterator[None]:
        """Publish a claim, with `wait` only once there is room for it or the time is up."""
        with self._lock:
            if not self._holders:
                self._await_room(claim, claim.gpus if wait else [])
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, os.getpid())

    def _await_room(self, claim: Claim, gpus: list[str]) -> None:
        for name in gpus:
            _find_gpu(name)  # The first call is slow, and must not hold up the other workers.
        deadline = time.monotonic() + _WAIT_SECONDS
        lacked: dict[str, _Room] = {}
        while True:
            with self._edit() as state:
                lacking = _lacking(state, claim, gpus)
                # A ledger is charged just before the driver allocates, which can hide a leftover
                # for a moment. So once work has had to wait, it must find room twice in a row.
                if not (lacking or lacked) or time.monotonic() >= deadline:
                    state["stuck"] |= {name: room.leftover for name, room in lacking.items()}
                    state["claims"][str(os.getpid())] = claim
                    fcntl.lockf(self._fd, fcntl.LOCK_EX, 1, os.getpid())
                    break
            lacked = lacking
            time.sleep(_POLL_SECONDS)
        for name, room in lacking.items():
            log.warning(
                "berth: after %g s, other processes still hold %d MiB of this work's %d MiB on "
                "GPU %s, so it begins with less; nvidia-smi shows which they are",
                _WAIT_SECONDS,
                min(room.shortfall, room.share) >> 20,
                room.share >> 20,
                name,
            )

    @contextlib.contextmanager
    def _edit(self) -> Iterator[dict[str, Any]]:
        """Give the file's contents without the claims that have ended, and save them afterwards."""
        fcntl.lockf(self._fd, fcntl.LOCK_EX, 1)
        try:
            before = os.pread(self._fd, os.fstat(self._fd).st_size, 0)
            try:
                state = json.loads(before)
            except ValueError:  # The file is new, or a worker was killed as it wrote.
                state = {"claims": {}, "stuck": {}}
            state["claims"] = {
                pid: Claim(*claim) for pid, claim in state["claims"].items() if self._holds(pid)
            }
            yield state
            if (after := json.dumps(state).encode()) != before:
                os.pwrite(self._fd, after.ljust(len(before)), 0)
        finally:
            fcntl.lockf(self._fd, fcntl.LOCK_UN, 1)

    def _holds(self, pid: str) -> bool:
        try:
            fcntl.lockf(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(pid))
        except (BlockingIOError, PermissionError):
            return True
        fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, int(pid))
        return False


def _lacking(state: dict[str, Any], claim: Claim, gpus: list[str]) -> dict[str, _Room]:
    """Return the GPUs that have no room for a claim, and forget stuck memory that has gone."""
    lacking = {}
    for name in gpus:
        if room := _measure(name, claim, list(state["claims"].values())):
            stuck = state["stuck"][name] = min(state["stuck"].get(name, 0), room.leftover)
            if not room.admits(stuck):
                lacking[name] = room
    return lacking
