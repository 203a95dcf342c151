"""Every use of distributed's private interfaces, and of its scheduler's and workers' state.

pyproject.toml bounds distributed above because of these. Run tests/engines/test_dask_*.py against a
new release before raising that bound.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

import distributed
from distributed import Nanny, Scheduler, Worker, core, scheduler, worker_state_machine
from distributed.protocol import pickle

from .._versions import require

# A worker gives its nanny this reason when it finds that the scheduler has forgotten it.
FORGOTTEN_BY_SCHEDULER = "worker-heartbeat-missing"


def unrunnable_keys(server: Scheduler) -> list[Any]:
    """Return the key of each task that no worker can run."""
    return [task.key for task in server.unrunnable]


def unmet_resources(server: Scheduler, key: Any) -> dict[str, float]:
    """Return the resources that a task asks for if no worker can run it, and otherwise none."""
    task = server.tasks.get(key)
    return (task and task.state == "no-worker" and task.resource_restrictions) or {}


def fail_task(server: Scheduler, key: Any, error: Exception, stimulus: str) -> None:
    """Fail a task that no worker has, together with the tasks that depend on it."""
    message = core.error_message(error)
    fields = ("exception", "traceback", "exception_text", "traceback_text")
    following, to_clients, to_workers = server._transition(
        key, "erred", stimulus, cause=key, **{name: message[name] for name in fields}
    )
    server.send_all(to_clients, to_workers)
    server.transitions(following, stimulus)


def run_in_background(nanny: Nanny, work: Callable[[], Awaitable[None]]) -> None:
    """Start a task that the nanny cancels when it closes."""
    nanny._ongoing_background_tasks.call_soon(work)


def keep_data_serialized(worker: Worker) -> None:
    """Stop a worker from unpickling the results that it fetches from other workers."""
    worker.rpc.deserialize = False


def resource_names(worker: Worker) -> Any:
    return worker.state.total_resources.keys()


def actor_keys(worker: Worker) -> Any:
    return worker.state.actors.keys()


def is_receiving_data(worker: Worker) -> bool:
    return bool(worker.state.transfer_incoming_count)


def edit_exception(worker: Worker, key: Any, edit: Callable[[BaseException], None]) -> None:
    """Change the exception of a task that has just failed. It is pickled, but not yet sent."""
    pickled = worker.state.tasks[key].exception
    error = pickle.loads(pickled.data)
    edit(error)
    pickled.data = pickle.dumps(error)


def _has(cls: type, *members: str) -> bool:
    """Whether a class defines each member, or declares it for its instances."""
    declared = {name for base in cls.__mro__ for name in inspect.get_annotations(base)}
    return all(name in declared or hasattr(cls, name) for name in members)


def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters)


require(
    "distributed",
    distributed.__version__,
    {
        "Scheduler._transition": lambda: (
            _parameters(Scheduler._transition) == ["self", "key", "finish", "stimulus_id", "kwargs"]
        ),
        "Scheduler": lambda: _has(Scheduler, "tasks", "unrunnable", "send_all", "transitions"),
        "scheduler.TaskState": lambda: _has(scheduler.TaskState, "state", "resource_restrictions"),
        "Nanny._ongoing_background_tasks": lambda: _has(Nanny, "_ongoing_background_tasks"),
        "ConnectionPool.deserialize": lambda: "deserialize" in _parameters(core.ConnectionPool),
        "error_message": lambda: callable(core.error_message),
        "WorkerState": lambda: _has(
            worker_state_machine.WorkerState,
            "tasks",
            "actors",
            "transfer_incoming_count",
            "total_resources",
        ),
        "worker_state_machine.TaskState": lambda: _has(
            worker_state_machine.TaskState, "state", "exception"
        ),
    },
)
