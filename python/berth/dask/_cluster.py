"""LocalCUDACluster, which runs a scheduler and leased workers on this machine."""

from collections.abc import Sequence
from typing import Any

from distributed import LocalCluster, Scheduler, SchedulerPlugin

from .._errors import Refused
from . import _internals
from ._seats import Seats
from ._spec import WorkerSpec
from ._workers import LeasedWorker

# LocalCluster uses these options itself, and passes all others to the workers.
_CLUSTER_OPTIONS = (
    "asynchronous",
    "blocked_handlers",
    "dashboard_address",
    "host",
    "interface",
    "ip",
    "loop",
    "name",
    "scheduler_kwargs",
    "scheduler_port",
    "scheduler_sync_interval",
    "security",
    "service_kwargs",
    "services",
    "silence_logs",
    "start",
    "worker_dashboard_address",
    "worker_services",
)


class RefuseImpossible(SchedulerPlugin):
    """Fails a task that asks for more than any worker has. Dask would let it wait for ever."""

    name = "berth-refuse-impossible"

    def __init__(self) -> None:
        self._most: dict[str, float] = {}

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        resources = _internals.offered_resources(scheduler, worker)
        for name in resources.keys() & {"GPU", "GPU_MEMORY"}:
            self._most[name] = max(self._most.get(name, 0), resources[name])
        for key in _internals.unrunnable_keys(scheduler):
            scheduler.loop.add_callback(self._fail_if_impossible, key)

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish == "no-worker":
            self._scheduler.loop.add_callback(self._fail_if_impossible, key)

    def _fail_if_impossible(self, key: Any) -> None:
        for name, amount in _internals.unmet_resources(self._scheduler, key).items():
            if amount > self._most.get(name, amount):
                cause = f"{key} asks for {name}={amount}, but no worker has more than"
                error = Refused(f"{cause} {self._most[name]}; ask for less")
                _internals.fail_task(self._scheduler, key, error, self.name)
                return


class LocalCUDACluster(LocalCluster):
    """A replacement for dask-cuda's cluster, in which each worker holds a lease.

    It starts a worker for each GPU. With `gpu_mem="6G"` or `gpus=0.25`, it starts one for each
    share that fits. Other arguments are dask-cuda's or LocalCluster's. An argument that berth
    cannot honour is an error.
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
        self.status = None  # Dask's finalizer reads this even if __init__ raises.
        if not processes:
            raise Refused("cannot honour processes=False, as a lease holds a process; drop it")
        if CUDA_VISIBLE_DEVICES is not None:
            if options.get("devices") is not None:
                raise Refused("CUDA_VISIBLE_DEVICES and devices each choose the GPUs; give one")
            options["devices"] = CUDA_VISIBLE_DEVICES

        cluster = {name: options.pop(name) for name in _CLUSTER_OPTIONS if name in options}
        self._leased_spec = WorkerSpec.read({**options, "memory_limit": memory_limit})
        count = self._leased_spec.capacity if n_workers is None else n_workers
        self._leased_spec.check_count(count)
        self._leased_spec.rapids.apply_in_client()
        scheduler = dict(cluster.pop("scheduler_kwargs", None) or {})
        scheduler["plugins"] = (*scheduler.get("plugins", ()), RefuseImpossible(), Seats())
        super().__init__(
            n_workers=count,
            threads_per_worker=threads_per_worker,
            memory_limit=self._leased_spec.memory_limit(count),
            processes=True,
            protocol=options.get("protocol"),
            scheduler_kwargs=scheduler,
            worker_class=LeasedWorker,
            spec=self._leased_spec,
            **cluster,
        )

    def scale(self, n: int = 0, memory: Any = None, cores: Any = None) -> Any:
        self._leased_spec.check_count(n)
        return super().scale(n, memory, cores)

    def adapt(self, *args: Any, **options: Any) -> Any:
        options["maximum"] = min(
            options.get("maximum", self._leased_spec.capacity), self._leased_spec.capacity
        )
        return super().adapt(*args, **options)
