"""Run functions and commands on the GPUs you have.

Executor maps functions over leased workers, Client queues commands and sweeps, and acquire() books
GPUs for a process that is already running.
"""

from ._booking import Booking, acquire
from ._client import Client, Gpu, Job
from ._errors import BrokenPool, Error, Refused, RemoteTraceback, WorkerDied
from ._executor import Executor
from ._progress import progress

__all__ = [
    "Booking",
    "BrokenPool",
    "Client",
    "Error",
    "Executor",
    "Gpu",
    "Job",
    "Refused",
    "RemoteTraceback",
    "WorkerDied",
    "acquire",
    "progress",
]

# Tracebacks and help() then give the names that users write.
for _name in __all__:
    globals()[_name].__module__ = __name__
