"""Every use of distributed's private or undocumented interfaces. They are checked on import.

pyproject.toml bounds distributed above because of these. Run tests/engines/test_dask_*.py against a
new release before raising that bound.
"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Any

import distributed
from distributed import Client, Nanny, Scheduler, Worker

from .._versions import require

try:
    from dask._task_spec import Alias
    from distributed import core, nanny, protocol, scheduler, worker_memory, worker_state_machine
    from distributed.core import Status as Status
    from distributed.deploy import Cluster as Cluster
    from distributed.preloading import Preload
    from distributed.protocol import Serialized as Serialized
    from distributed.protocol import pickle
    from distributed.shuffle import ShuffleSchedulerPlugin, ShuffleWorkerPlugin
    from distributed.shuffle._core import SchedulerShuffleState, barrier_key
    from distributed.spill import SpillBuffer as SpillBuffer
    from distributed.system import MEMORY_LIMIT as MEMORY_LIMIT
    from distributed.utils import get_ip_interface as get_ip_interface
    from distributed.utils import import_term as import_term
    from distributed.utils import nbytes
    from distributed.utils import parse_ports as parse_ports
    from distributed.utils import silence_logging_cmgr as silence_logging_cmgr
except ImportError as error:
    require("distributed", distributed.__version__, {f"its module {error.name}": lambda: False})

# A worker gives its nanny this reason when it finds that the scheduler has forgotten it.
FORGOTTEN_BY_SCHEDULER = "worker-heartbeat-missing"


def load_preload(name: str) -> Any:
    """Import a preload as a worker would, from a module, a file, a URL or a script's text."""
    return Preload(None, name, [], None).module


async def resources_by_worker(client: Client) -> dict[str, dict[str, float]]:
    """An asynchronous client's `scheduler_info` gives a stale answer, and only of some workers."""
    workers = (await client.scheduler.identity(n_workers=-1))["workers"]
    return {address: worker["resources"] for address, worker in workers.items()}


# In the scheduler


def offered_resources(server: Scheduler, address: str) -> dict[str, float]:
    return dict(server.workers[address].resources)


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


def name_of(server: Scheduler, address: str) -> object:
    """Return the name of a registered worker, and otherwise None."""
    return server.workers[address].name if address in server.workers else None


def _fused_shuffle_inputs(server: Scheduler, address: str) -> list[Any]:
    """Return the tasks that Dask forgets to run again when it restarts a worker's P2P shuffles.

    It runs the tasks just before each barrier. In a fused graph, those are only aliases.
    """
    plugin = server.plugins.get("shuffle")
    return [
        task
        for id, shuffle in (plugin.active_shuffles if plugin else {}).items()
        if address in shuffle.participating_workers
        for alias in server.tasks[barrier_key(id)].dependencies
        if isinstance(alias.run_spec, Alias)
        for task in alias.dependencies
    ]


async def retire_without_loss(server: Scheduler, address: str) -> bool:
    """Move a worker's results elsewhere, and remove it. Return whether it has left.

    Dask's own removal trusts a check that it made some time before. If the worker with the other
    copy of a result has retired in that time, the result is lost.
    """
    worker = server.workers.get(address)

    def is_needed() -> bool:
        return any(len(task.who_has) == 1 for task in worker.has_what)

    if worker and is_needed() and server.running - {worker}:
        await server.retire_workers([address], remove=False)
    if worker and not is_needed():
        sent = _fused_shuffle_inputs(server, address)
        stimulus = f"berth-retire-{time.time()}"  # Shuffles rely on each one being new.
        await server.remove_worker(address, stimulus_id=stimulus, expected=True, close=False)
        stale = (task.key for task in sent if task.state in ("processing", "memory"))
        server.transitions(dict.fromkeys(stale, "released"), stimulus)
    return address not in server.workers


def divert_departures(
    server: Scheduler, divert: Callable[[str, str, Callable[[], None]], None]
) -> None:
    """Stop the scheduler from telling cluster managers that a worker has left.

    `divert` gets the worker's address, a name for the manager, and a call that does tell it.
    """
    for name, plugin in server.plugins.items():
        if isinstance(plugin, scheduler.WorkerStatusPlugin):

            def remove_worker(
                worker: str, name: str = name, plugin: Any = plugin, **_: Any
            ) -> None:
                divert(worker, name, lambda: type(plugin).remove_worker(plugin, server, worker))

            plugin.remove_worker = remove_worker


def add_aliases(server: Scheduler, address_of: Callable[[object], object]) -> None:
    """Pass each worker that a client names, as in `workers=[name]`, through `address_of`."""
    coerce = server.coerce_address
    server.coerce_address = lambda addr, resolve=True: coerce(address_of(addr), resolve)


# In the nanny


def scheduler_connection(parent: Nanny) -> tuple[str, dict[str, Any], float | None]:
    """Return the scheduler's address, the arguments of `connect`, and the seconds to wait."""
    return parent.scheduler_addr, parent.connection_args, parent.death_timeout


async def add_scheduler_plugin(parent: Nanny, name: str, plugin: bytes) -> None:
    await parent.scheduler.register_scheduler_plugin(plugin=plugin, name=name, idempotent=True)


async def registered_workers(parent: Nanny) -> set[str]:
    return set(await parent.scheduler.ncores())


async def retire(parent: Nanny, address: str) -> None:
    await parent.scheduler.retire_workers(workers=[address], close_workers=False, remove=True)


def run_in_background(parent: Nanny, work: Callable[[], Awaitable[None]]) -> None:
    """Start a task that the nanny cancels when it closes."""
    parent._ongoing_background_tasks.call_soon(work)


def set_worker_options(parent: Nanny, **options: object) -> None:
    """Change the arguments of the workers that a nanny starts from now on."""
    (parent.process or parent).worker_kwargs.update(options)


def forget_exited_worker(parent: Nanny) -> None:
    """Older nannies never finish closing if their worker exited while they handled its failure."""
    if parent.process and parent.process.process is None:
        parent.process = None


def drop_death_timeout(parent: Nanny) -> None:
    parent.death_timeout = None
    set_worker_options(parent, death_timeout=None)


def memory_limit(parent: Nanny) -> int:
    return parent.memory_manager.memory_limit or 0


# In the worker


def call_nanny(worker: Worker, handler: str) -> None:
    worker.loop.add_callback(getattr(worker.rpc(worker.nanny), handler))


def discard_shuffles(worker: Worker) -> None:
    """Accept the messages of a P2P shuffle, and drop them. Dask sends them to every worker.

    The shuffle cannot end without this worker's tasks, and starts again when this worker leaves.
    """

    def receive(**_: object) -> dict[str, str]:
        return {"status": "OK"}

    def ignore(**_: object) -> None:
        pass

    worker.handlers |= {"shuffle_receive": receive, "shuffle_inputs_done": ignore}
    worker.stream_handlers["shuffle-fail"] = ignore


def actor_keys(worker: Worker) -> Any:
    return worker.state.actors.keys()


def stored_result(worker: Worker, key: Any) -> object:
    return worker.data[key]


def held_resources(worker: Worker, key: Any) -> dict[str, float]:
    return worker.state.tasks[key].resource_restrictions or {}


def has_seceded_task(worker: Worker) -> bool:
    return bool(worker.state.long_running)


def _when_recorded(call: Callable[[], None]) -> None:
    """Call a function once the worker has recorded the outcome of the current task or transfer."""
    instruction = asyncio.current_task()
    assert instruction
    instruction.add_done_callback(lambda _: call())  # This follows Dask's own callback.


def supervise_tasks(
    worker: Worker,
    gate: Callable[[], Awaitable[object]],
    began: Callable[[Any], None],
    ended: Callable[[Any], None],
) -> None:
    """Make each task wait for `gate`. `ended` is called after the task's outcome is recorded.

    A plugin's `transition` cannot delay a task, and reports a cancelled task that still runs as
    released.
    """
    execute = worker.execute

    def is_runnable(key: Any) -> bool:
        task = worker.state.tasks[key]
        return task.state == "executing" and all(d.state == "memory" for d in task.dependencies)

    async def supervised(key: Any, *, stimulus_id: str) -> Any:
        give_back = worker_state_machine.RescheduleEvent(key=key, stimulus_id=stimulus_id)
        try:
            await gate()
        except asyncio.CancelledError:  # The worker is closing, and would log this as a fault.
            return give_back
        if not is_runnable(key):
            return give_back
        began(key)
        _when_recorded(lambda: ended(key))
        return await execute(key, stimulus_id=stimulus_id)

    worker.execute = supervised


def watch_transfers(worker: Worker, began: Callable[[], None], ended: Callable[[], None]) -> None:
    """Report each fetch of results. `ended` is called after the results are recorded."""
    gather = worker.gather_dep

    async def watched(*args: Any, **options: Any) -> Any:
        began()
        _when_recorded(ended)
        return await gather(*args, **options)

    worker.gather_dep = watched


def wrap_unpickling(wrapper: Callable[[Callable[[], object], int], object]) -> None:
    """Unpickle each value that this process receives through `wrapper`, in any thread.

    `wrapper` gets a call that returns the value, and the value's size in transit.
    """
    unpickle = protocol.core.merge_and_deserialize

    def wrapped(header: object, frames: list[Any], **options: object) -> object:
        size = sum(map(nbytes, frames))
        return wrapper(lambda: unpickle(header, frames, **options), size)

    protocol.core.merge_and_deserialize = wrapped


def edit_exception(worker: Worker, key: Any, edit: Callable[[BaseException], None]) -> None:
    """Change the exception of a task that has just failed. It is pickled, but not yet sent."""
    pickled = worker.state.tasks[key].exception
    error = pickle.loads(pickled.data)
    edit(error)
    pickled.data = pickle.dumps(error)


def _has(cls: type, *members: str) -> bool:
    """Whether a class defines each member, declares it, or names it in its `__init__`."""
    known = set(dir(cls))
    for base in cls.__mro__:
        known |= inspect.get_annotations(base).keys()
        if code := getattr(vars(base).get("__init__"), "__code__", None):
            known.update(code.co_names)
    return known.issuperset(members)


def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters)


def _takes(function: Any, *names: str) -> bool:
    return set(_parameters(function)).issuperset(names)


def _mentions(function: Any, text: str) -> bool:
    return text in inspect.unwrap(function).__code__.co_consts


require(
    "distributed",
    distributed.__version__,
    {
        "Scheduler._transition": lambda: (
            _parameters(Scheduler._transition) == ["self", "key", "finish", "stimulus_id", "kwargs"]
        ),
        "Scheduler": lambda: (
            _has(Scheduler, "tasks", "unrunnable", "send_all", "transitions", "handlers")
            and _has(Scheduler, "workers", "running", "plugins", "get_ncores")
            and _takes(Scheduler.retire_workers, "workers", "close_workers", "remove")
            and _takes(Scheduler.remove_worker, "stimulus_id", "expected", "close")
            and _takes(Scheduler.register_scheduler_plugin, "plugin", "name", "idempotent")
            and _parameters(Scheduler.coerce_address) == ["self", "addr", "resolve"]
        ),
        "scheduler.TaskState": lambda: _has(
            scheduler.TaskState, "state", "resource_restrictions", "who_has", "run_spec"
        ),
        "scheduler.WorkerState": lambda: _has(
            scheduler.WorkerState, "name", "resources", "has_what"
        ),
        "WorkerStatusPlugin": lambda: "remove_worker" in vars(scheduler.WorkerStatusPlugin),
        "Nanny._ongoing_background_tasks": lambda: _has(Nanny, "_ongoing_background_tasks"),
        "Nanny": lambda: (
            _has(Nanny, "scheduler", "scheduler_addr", "connection_args", "death_timeout")
            and _has(Nanny, "process", "worker_kwargs", "memory_manager", "handlers", "pid")
            and _has(Nanny, "security", "worker_address", "instantiate", "close_gracefully")
            and _has(nanny.WorkerProcess, "worker_kwargs", "process")
            and _has(worker_memory.NannyMemoryManager, "memory_limit")
        ),
        "Server.deserialize": lambda: _takes(core.Server, "deserialize"),
        "Scheduler.identity": lambda: _takes(Scheduler.identity, "n_workers"),
        "Preload": lambda: _parameters(Preload) == ["dask_object", "name", "argv", "file_dir"],
        "error_message": lambda: callable(core.error_message),
        "Worker": lambda: (
            _has(Worker, "data", "nanny", "rpc", "state", "gather_dep", "plugin_add", "run")
            and _has(Worker, "handlers", "stream_handlers")
            and _parameters(Worker.execute) == ["self", "key", "stimulus_id"]
        ),
        "Worker.heartbeat": lambda: _mentions(Worker.heartbeat, FORGOTTEN_BY_SCHEDULER),
        "ShuffleSchedulerPlugin": lambda: (
            _has(ShuffleSchedulerPlugin, "active_shuffles")
            and _has(SchedulerShuffleState, "participating_workers")
        ),
        "ShuffleWorkerPlugin": lambda: all(
            _mentions(ShuffleWorkerPlugin.setup, name)
            for name in ("shuffle_receive", "shuffle_inputs_done", "shuffle-fail")
        ),
        "WorkerState": lambda: _has(
            worker_state_machine.WorkerState, "tasks", "actors", "long_running"
        ),
        "worker_state_machine.TaskState": lambda: _has(
            worker_state_machine.TaskState,
            *("state", "exception", "dependencies", "resource_restrictions"),
        ),
        "RescheduleEvent": lambda: _takes(
            worker_state_machine.RescheduleEvent, "key", "stimulus_id"
        ),
        "merge_and_deserialize": lambda: _takes(
            protocol.core.merge_and_deserialize, "header", "frames"
        ),
        "Serialized": lambda: _parameters(Serialized) == ["header", "frames"],
        "SpillBuffer": lambda: _takes(SpillBuffer, "spill_directory", "target"),
    },
)
