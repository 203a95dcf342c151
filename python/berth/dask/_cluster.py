"""A scheduler and leased workers on this machine."""

from collections.abc import Sequence
from typing import Any

from distributed import LocalCluster, Nanny, Scheduler, SchedulerPlugin
from distributed.core import error_message

from .._errors import Refused
from ._recipe import Recipe
from ._workers import LeasedWorker

# LocalCluster keeps these for itself. Whatever else it is given goes to the workers.
_OF_THE_CLUSTER = (
    "asynchronous",
    "blocked_handlers",
    "dashboard_address",
    "host",
    "interface",
    "loop",
    "name",
    "scheduler_kwargs",
    "scheduler_port",
    "scheduler_sync_interval",
    "security",
    "service_kwargs",
    "services",
    "silence_logs",
    "worker_dashboard_address",
    "worker_services",
)


class RefuseImpossible(SchedulerPlugin):
    """Fails a task that asks for more than our workers have. Dask would let it wait for ever."""

    name = "berth-refuse-impossible"

    def __init__(self) -> None:
        self._most: dict[str, float] = {}

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        resources = scheduler.workers[worker].resources
        for name in resources.keys() & {"GPU", "GPU_MEMORY"}:
            self._most[name] = max(self._most.get(name, 0), resources[name])
        for task in scheduler.unrunnable:
            scheduler.loop.add_callback(self._judge, task.key)

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish == "no-worker":
            self._scheduler.loop.add_callback(self._judge, key)

    def _judge(self, key: Any) -> None:
        task = self._scheduler.tasks.get(key)
        if not task or task.state != "no-worker":
            return
        for name, amount in (task.resource_restrictions or {}).items():
            if amount > self._most.get(name, amount):
                cause = f"{key} asks for {name}={amount}, but no worker has more than"
                self._fail(key, Refused(f"{cause} {self._most[name]}; ask for less"))
                return

    def _fail(self, key: Any, error: Exception) -> None:
        scheduler, message = self._scheduler, error_message(error)
        following, to_clients, to_workers = scheduler._transition(
            key,
            "erred",
            self.name,
            cause=key,
            exception=message["exception"],
            traceback=message["traceback"],
            exception_text=message["exception_text"],
            traceback_text=message["traceback_text"],
        )
        scheduler.send_all(to_clients, to_workers)
        scheduler.transitions(following, self.name)


class LocalCUDACluster(LocalCluster):
    """dask-cuda's cluster, with a lease for each worker.

    It has a worker for each GPU or, with `gpu_mem="6G"` or `gpus=0.25`, for each share that fits.
    Other arguments are dask-cuda's or LocalCluster's. One that cannot be honoured is an error.
    """

    def __init__(
        self,
        CUDA_VISIBLE_DEVICES: int | str | Sequence[int | str] | None = None,
        n_workers: int | None = None,
        threads_per_worker: int = 1,
        memory_limit: int | float | str | None = "auto",
        *,
        processes: bool = True,
        **options: Any,
    ) -> None:
        self.status = None  # Dask's finalizer reads it, even if we raise
        if not processes:
            raise Refused("cannot honour processes=False, as a lease holds a process; drop it")
        if issubclass(options.get("worker_class") or object, Nanny):
            raise Refused("worker_class cannot be a Nanny, as berth has its own; give a Worker")
        if CUDA_VISIBLE_DEVICES is not None:
            if options.get("devices") is not None:
                raise Refused("CUDA_VISIBLE_DEVICES and devices each choose the GPUs; give one")
            options["devices"] = CUDA_VISIBLE_DEVICES

        cluster = {name: options.pop(name) for name in _OF_THE_CLUSTER if name in options}
        self._recipe = Recipe.read({**options, "memory_limit": memory_limit})
        count = self._recipe.places if n_workers is None else n_workers
        self._recipe.check_count(count)
        scheduler = dict(cluster.pop("scheduler_kwargs", None) or {})
        scheduler["plugins"] = (*scheduler.get("plugins", ()), RefuseImpossible())
        super().__init__(
            n_workers=count,
            threads_per_worker=threads_per_worker,
            memory_limit=self._recipe.memory_limit(count),
            processes=True,
            protocol=options.get("protocol"),
            scheduler_kwargs=scheduler,
            worker_class=LeasedWorker,
            recipe=self._recipe,
            **cluster,
        )

    def scale(self, n: int = 0, memory: Any = None, cores: Any = None) -> Any:
        self._recipe.check_count(n)
        return super().scale(n, memory, cores)

    def adapt(self, *args: Any, **options: Any) -> Any:
        options["maximum"] = min(options.get("maximum", self._recipe.places), self._recipe.places)
        return super().adapt(*args, **options)
