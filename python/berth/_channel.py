"""The connection between an executor and the processes under one of its leases.

The lease's command is a fork server, which forks one worker at a time. The executor, the server and
the worker exchange these messages over a socket:

    server     hello PID      The server has started, or has been restarted to make room.
    executor   fork PID       Server PID should fork a worker, whose setup is now in `tasks`.
    worker     ready          The initializer has run, and `results` names the globals it pinned.
    worker     broken         The initializer failed, and its exception is in `results`.
    worker     done SECONDS   The worker has finished a batch.
    worker     spent SECONDS  The worker has stopped work on a batch, and is about to exit.
    executor   trim           The worker should give back the memory that large arguments took.
    server     died TEXT      The worker has ended, for any reason.
    server     stopping       berth is ending the server, and may start it again.

The executor writes a batch into `tasks`, and then one permit for each task into a pipe. The worker
takes a permit before each task, and appends to `results` after it. The executor can take the
remaining permits at any time. That recalls the tasks that have not started, and shows which task
is running.

An executor that was imported before an upgrade starts servers of the new version. The messages,
the settings and the record formats must therefore keep their spelling.
"""

import contextlib
import dataclasses
import os
import pickle
import select
import socket
from typing import Any

from ._record_buffer import RecordBuffer

# This variable holds the server's settings, as JSON.
SETTINGS_VARIABLE = "BERTH_WORKER"

# A batch's permits must fit in one atomic write to a pipe.
LARGEST_BATCH = select.PIPE_BUF

_LARGEST_MESSAGE = 4096


@dataclasses.dataclass
class Channel:
    """One end of the connection. The executor creates both ends, and alone can write permits."""

    socket: socket.socket
    permits: int
    tasks: RecordBuffer
    results: RecordBuffer

    @classmethod
    def inherit(cls, fds: list[int]) -> "Channel":
        for fd in fds:
            os.set_inheritable(fd, False)
        return cls(
            socket.socket(fileno=fds[0]), fds[1], RecordBuffer(*fds[2:4]), RecordBuffer(*fds[4:6])
        )

    def send(self, *message: object) -> None:
        """Drop the message if the other end has closed. Both ends detect that in other ways."""
        with contextlib.suppress(ConnectionError):
            self.socket.send(pickle.dumps(message), socket.MSG_NOSIGNAL)

    def receive(self, flags: int = 0) -> tuple[Any, ...]:
        """Return the next message, or () if the other end closed or MSG_DONTWAIT found none."""
        try:
            data = self.socket.recv(_LARGEST_MESSAGE, flags)
        except (BlockingIOError, ConnectionError):
            return ()
        return pickle.loads(data) if data else ()

    def take_permits(self, most: int) -> int:
        try:
            return len(os.read(self.permits, most))
        except BlockingIOError:
            return 0
