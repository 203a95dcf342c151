"""The exceptions that berth raises."""

from concurrent.futures.process import BrokenProcessPool


class Error(Exception):
    """berth could not do what was asked. The message gives the cause, and then the remedy."""


class Refused(Error, ValueError):
    """The request was at fault: a bad option, an unknown id, or more than can ever fit."""


class WorkerDied(Error):
    """The process that ran this task ended before the task did. Other tasks are unaffected."""


class BrokenPool(Error, BrokenProcessPool):
    """An executor cannot start workers, so it takes no more tasks.

    One cause is an initializer that fails.
    """


class RemoteTraceback(Exception):
    """Shows where in the worker a task's exception was raised. It is that one's `__cause__`."""
