"""What joins an executor to the processes under one of its leases.

The lease's command is a server, which forks one worker at a time. They send short messages:

    server   hello PID       it has started: at first, and after each restart for room
    caller   fork PID        to that server, once the worker's setup is in `tasks`
    worker   ready | broken  its initializer has run, or the failure is in `results`
    worker   done | spent    it has finished a batch; when spent, it then exits
    server   died TEXT       the worker has ended, for whatever reason
    server   stopping        berth is ending it, perhaps to start it again

A batch goes into `tasks`, and then a ticket for each task into a pipe. The worker takes a ticket
before each task, and appends to `results` after it. So by taking the remaining tickets, the caller
can at any time recall the tasks that have not begun, and know which one is running.
"""

import contextlib
import dataclasses
import os
import pickle
import select
import socket
from typing import Any

from ._spool import Spool

# The server's settings, as JSON.
SETTINGS_VARIABLE = "BERTH_WORKER"

# No more tickets than any pipe takes in one write.
LARGEST_BATCH = select.PIPE_BUF

_LARGEST_MESSAGE = 4096


@dataclasses.dataclass
class Link:
    """One end. The caller, which also holds the ticket pipe's other side, makes both."""

    socket: socket.socket
    tickets: int
    tasks: Spool
    results: Spool

    @classmethod
    def inherit(cls, fds: list[int]) -> "Link":
        for fd in fds:
            os.set_inheritable(fd, False)
        return cls(socket.socket(fileno=fds[0]), fds[1], Spool(*fds[2:4]), Spool(*fds[4:6]))

    def send(self, *message: object) -> None:
        """A message to an end that has gone is dropped; its going is noticed in other ways."""
        with contextlib.suppress(ConnectionError):
            self.socket.send(pickle.dumps(message), socket.MSG_NOSIGNAL)

    def receive(self, flags: int = 0) -> tuple[Any, ...]:
        """The next message. It is empty at the end, or with MSG_DONTWAIT if none has come."""
        try:
            data = self.socket.recv(_LARGEST_MESSAGE, flags)
        except (BlockingIOError, ConnectionError):
            return ()
        return pickle.loads(data) if data else ()

    def take_tickets(self, most: int) -> int:
        try:
            return len(os.read(self.tickets, most))
        except BlockingIOError:
            return 0
