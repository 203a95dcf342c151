"""A head's connection to a Dask scheduler, through which it calls the machines' workers."""

import asyncio
import contextlib
import dataclasses
import logging
import pickle
import warnings
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from distributed import Client

from .._errors import Error
from . import _internals, _machine, _tls
from ._connect import check_scheduler

# Dask notices a cut link only after half a minute, and a worker that has hung perhaps never.
_SCHEDULER_SECONDS = 15
_CALL_SECONDS = 30
_CLOSE_SECONDS = 1

# A worker has the first if it was started with --sweeps, and the second if it holds a lease.
_RESOURCES = {_machine.RESOURCE, "GPU_MEMORY"}


@dataclasses.dataclass(frozen=True)
class Machine:
    id: str
    host: str
    address: str  # This is its worker's.

    @property
    def store(self) -> str:
        return store_of(self.id)


class Unreadable(Error):
    """A machine has answered, but not as this version of berth would."""


@contextlib.contextmanager
def reading_answer() -> Iterator[None]:
    """Turn any failure into an Error, so that one machine's answer cannot stop the others."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cure = "install the same berth everywhere"
        raise Unreadable(f"its answer cannot be read ({error!r}); {cure}") from None


def store_of(machine_id: str) -> str:
    """Return the tag of a machine's store, which all the workers of one daemon share."""
    return machine_id.partition("/")[0]


class Link:
    def __init__(self, client: Client, address: str) -> None:
        self.address = address
        self.problems: dict[str, str] = {}  # Why each of some workers cannot be used.
        self._client = client
        self._workers: dict[str, Machine] = {}
        self._strangers: set[str] = set()  # These are plain Dask workers.
        self._greetings: dict[str, asyncio.Task[None]] = {}
        self._calls: dict[asyncio.Future[Any], str] = {}

    @property
    def machines(self) -> dict[str, Machine]:
        return {machine.id: machine for machine in self._workers.values()}

    def find(self, machine_id: str) -> Machine | None:
        """Return a machine, or else another that can report on its jobs, as they share a daemon."""
        machines = self.machines
        others = (other for other in machines.values() if other.store == store_of(machine_id))
        return machines.get(machine_id) or next(others, None)

    async def _run(self, worker: str, question: bytes) -> Any:
        """Dask would go on trying to reach a worker that it knows to have left."""
        call = self._client.run(_machine.answer, _machine.PROTOCOL, question, workers=[worker])
        running = asyncio.ensure_future(call)
        self._calls[running] = worker
        try:
            await asyncio.wait([running], timeout=_CALL_SECONDS)
        finally:
            del self._calls[running]
            running.cancel()
        if not running.done() or running.cancelled():
            raise TimeoutError("it has left, or is very slow")
        return running.result()[worker]

    async def call(self, worker: str, method: str, *arguments: object) -> Any:
        """Call a method of _machine.Machine. Every failure is an Error."""
        try:
            answer = await self._run(worker, pickle.dumps((method, arguments)))
        except Exception as error:
            # A worker's failure to import our function reaches us only as text.
            if f"No module named {_machine.__name__!r}" in str(error):
                raise Error("it has an older berth; install the same one everywhere") from None
            raise Error(f"it does not answer ({error})") from None
        with reading_answer():
            result = pickle.loads(answer)
        if isinstance(result, Error):
            raise result
        return result

    def forget(self, worker: str) -> None:
        """Have a worker greeted again, as another may have taken its address."""
        self._workers.pop(worker, None)

    async def _greet(self, worker: str) -> None:
        try:
            hello = await self.call(worker, "hello")
            with reading_answer():
                self._workers[worker] = Machine(str(hello["id"]), str(hello["host"]), worker)
            self.problems.pop(worker, None)
        except Error as error:
            self.problems[worker] = f"the worker at {worker} cannot be used, as {error}"
        finally:
            del self._greetings[worker]

    async def _list_workers(self) -> set[str]:
        """Return berth's workers. Their resources take long to list, so that waits for a change."""
        workers = set(await self._client.nthreads())
        self._strangers &= workers
        if workers - self._strangers - self._workers.keys():
            resources = await _internals.resources_by_worker(self._client)
            workers = set(resources)
            self._strangers = {w for w in workers if _RESOURCES.isdisjoint(resources[w])}
        return workers - self._strangers

    async def discover(self) -> list["asyncio.Task[None]"]:
        """Forget the workers that have left, and greet new ones. Return the pending greetings."""
        try:
            workers = await asyncio.wait_for(self._list_workers(), _SCHEDULER_SECONDS)
        except Exception:
            raise Error(f"lost the Dask scheduler at {self.address}; start it again") from None
        self._workers = {w: machine for w, machine in self._workers.items() if w in workers}
        self.problems = {w: problem for w, problem in self.problems.items() if w in workers}
        for call, worker in self._calls.items():
            if worker not in workers:
                call.cancel()
        for worker in workers - self._workers.keys() - self._greetings.keys():
            self._greetings[worker] = asyncio.create_task(self._greet(worker))
        return list(self._greetings.values())

    def has_greeted_all(self) -> bool:
        return self._greetings.keys() <= self.problems.keys()

    def why_no_machine(self) -> str:
        cure = f"'berth worker --sweeps {self.address}' adds one"
        return next(iter(self.problems.values()), f"the scheduler has no machine; {cure}")


@contextlib.asynccontextmanager
async def connect(
    address: str, tls: Mapping[str, str], seconds: float | None = None
) -> AsyncIterator[Link]:
    """This silences Dask, so it is for a process of berth's own."""
    logging.disable()
    warnings.simplefilter("ignore")
    security = _tls.security(tls, address, "client")
    await check_scheduler(address, security.get_connection_args("client"), seconds)
    client = Client(address, security=security, asynchronous=True, set_as_default=False)
    try:
        try:
            await asyncio.wait_for(client, _SCHEDULER_SECONDS)
        except Exception as error:
            raise Error(f"the Dask scheduler at {address} turned us away ({error!r})") from None
        yield Link(client, address)
    finally:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(client.close(), _CLOSE_SECONDS)
