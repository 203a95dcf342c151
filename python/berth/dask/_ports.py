"""Keeps a worker's port for its successor, because Dask pins a task to a worker by its address."""

import contextlib
import socket
from collections.abc import Iterator
from urllib.parse import urlsplit

from .._lease import log
from . import _internals

_ANY = 0


def _claim(port: int) -> socket.socket | None:
    """Tell this machine's other nannies not to use a port. Return None if one has claimed it."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0berth-dask-port-{port}")
    except OSError:
        claim.close()
        return None
    return claim


def _is_claimed(port: int) -> bool:
    with _claim(port) or contextlib.nullcontext() as claim:
        return not claim


class Ports:
    """The ports that one nanny may use, given as Dask's `worker_port`."""

    def __init__(self, given: object) -> None:
        self._allowed: list[int] = _internals.parse_ports(given or _ANY)
        self._host, self._port = "", _ANY
        self._claim: socket.socket | None = None

    def keep(self, address: str) -> None:
        """Note where the worker listens."""
        parts = urlsplit(address)
        assert parts.hostname and parts.port
        if parts.port == self._port:
            return
        if self._port:
            log.warning(
                "berth: another program took port %d, so its Dask worker is now at %s; "
                "submit the tasks that are pinned to it again",
                *(self._port, address),
            )
        self._host, self._port, self._claim = parts.hostname, parts.port, _claim(parts.port)

    def _unclaimed(self) -> list[int]:
        return [port for port in self._allowed if port == _ANY or not _is_claimed(port)]

    def for_holder(self) -> list[int]:
        """Any port is better than no replacement, so the list ends with that."""
        return [*self._unclaimed(), _ANY]

    @contextlib.contextmanager
    def for_worker(self) -> Iterator[list[int]]:
        """Give the ports to try. Within the block, the kernel picks the kept port for no one."""
        if not self._port:
            yield self._unclaimed() or self._allowed
            return
        with socket.socket(socket.AF_INET6 if ":" in self._host else socket.AF_INET) as reserved:
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with contextlib.suppress(OSError):
                reserved.bind((self._host, self._port))
            yield [self._port, *self._unclaimed()]
