"""What berth raises."""

from concurrent.futures.process import BrokenProcessPool


class Error(Exception):
    """berth could not do what was asked. The message gives the cause, then the cure."""


class Refused(Error, ValueError):
    """The request was at fault: a bad option, an unknown id, or more than can ever fit."""


class WorkerDied(Error):
    """The process that ran this task ended before the task did. Other tasks are unaffected."""


class BrokenPool(Error, BrokenProcessPool):
    """An executor cannot start workers, as when its initializer fails, and takes no more tasks."""


class RemoteTraceback(Exception):
    """The `__cause__` of a task's exception, which shows where in the worker it was raised."""
