"""Packs a job's folder on a machine, for a head that takes the archive a piece at a time."""

import contextlib
import fcntl
import os
import select
import subprocess
import tempfile
import threading
import time
import uuid
from typing import Any

from .._errors import Error

# The scheduler holds each piece in memory, but opens a connection for each too.
_PIECE_BYTES = 4 << 20
_PIPE_BYTES = 1 << 20

# A slow disk gives short pieces, so that the head does not take the machine for dead.
_PIECE_SECONDS = 5

# A head that has not asked for this long has gone without a word.
_IDLE_SECONDS = 600

_COMPLAINT_BYTES = 4096


class _Packer:
    def __init__(self, script: str, folder: str) -> None:
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._output, their_end = os.pipe()
        with contextlib.suppress(OSError):  # This lets tar work while a piece travels.
            fcntl.fcntl(their_end, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        with open(their_end, "wb") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", script, "sh", folder],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=self._complaints,
                env={"PATH": os.environ.get("PATH", os.defpath)},
            )
        self.expiry: threading.Timer | None = None

    def read(self) -> bytes | None:
        """Return None at the end of the archive."""
        piece, deadline = bytearray(), time.monotonic() + _PIECE_SECONDS
        poll = select.poll()
        poll.register(self._output, select.POLLIN)
        while len(piece) < _PIECE_BYTES and poll.poll(max(deadline - time.monotonic(), 0) * 1000):
            if not (more := os.read(self._output, _PIECE_BYTES - len(piece))):
                return bytes(piece) or None
            piece += more
        return bytes(piece)

    def close(self) -> dict[str, Any]:
        """A script that is still writing dies of SIGPIPE."""
        os.close(self._output)
        with self._complaints:
            code = self._process.wait()
            complaints = os.pread(self._complaints.fileno(), _COMPLAINT_BYTES, 0)
        return {"code": code, "complaints": complaints.decode(errors="surrogateescape")}


# A packer is here only between calls, so whoever pops it has it alone.
_idle: dict[str, _Packer] = {}


def _park(token: str, packer: _Packer) -> None:
    packer.expiry = threading.Timer(_IDLE_SECONDS, abandon, [token])
    packer.expiry.daemon = True
    _idle[token] = packer
    packer.expiry.start()


def _claim(token: str) -> _Packer:
    if not (packer := _idle.pop(token, None)):
        raise Error("it has given up on the transfer")
    if packer.expiry:
        packer.expiry.cancel()
    return packer


def start(script: str, folder: str) -> str:
    """Run a script that prints an archive, and return the token that names it."""
    token = uuid.uuid4().hex
    _park(token, _Packer(script, folder))
    return token


def read(token: str) -> bytes | dict[str, Any]:
    """Return the next piece, or after the last one the script's `code` and `complaints`."""
    packer = _claim(token)
    if (piece := packer.read()) is None:
        return packer.close()
    _park(token, packer)
    return piece


def abandon(token: str) -> None:
    with contextlib.suppress(Error):
        _claim(token).close()
