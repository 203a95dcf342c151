"""Run functions and commands on the GPUs you have.

Executor runs functions in workers that hold leases. Client queues commands and sweeps. acquire()
books GPUs for a process that is already running.
"""

from ._acquire import Booking, acquire
from ._client import Client, DiskUse, DryRun, Gpu, Job
from ._errors import BrokenPool, Error, Refused, RemoteTraceback, WorkerDied
from ._executor import Executor
from ._progress import progress
from ._results import Group

__all__ = [
    "Booking",
    "BrokenPool",
    "Client",
    "DiskUse",
    "DryRun",
    "Error",
    "Executor",
    "Gpu",
    "Group",
    "Job",
    "Refused",
    "RemoteTraceback",
    "WorkerDied",
    "acquire",
    "progress",
]

# This makes tracebacks and help() show the public names, such as berth.Client.
for _name in __all__:
    globals()[_name].__module__ = __name__
