"""The queue, from Python."""

from __future__ import annotations

import dataclasses
import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _native
from ._errors import Refused
from ._native import Word, call, encode, report, words
from ._options import JobOptions, SweepOptions, spell

if TYPE_CHECKING:
    from typing_extensions import Unpack

State = Literal["held", "queued", "running", "done", "failed", "cancelled", "pruned"]

# Python sees Ctrl-C only between calls into C, so a wait is made in slices.
_WAIT_SLICE = 0.25


@dataclasses.dataclass(frozen=True)
class Job:
    """A job as `berth show --json` gave it. Sizes are bytes, and times are seconds since 1970."""

    id: str
    name: str | None
    state: State
    reason: str | None
    message: str | None
    exit_code: int | None
    signal: int | None
    attempts: int
    restarts: int
    command: list[str]
    params: dict[str, str]
    metrics: dict[str, float]
    gpus: list[int]
    gpu_uuids: list[str]
    gpu_mem: int | None
    gpu_mem_peak: int
    submitted: float
    started: float | None
    ended: float | None
    folder: str
    log: str | None


@dataclasses.dataclass(frozen=True)
class Gpu:
    """A GPU as `berth gpus --json` gave it. Sizes are bytes, and None is unknown."""

    index: int
    slice: int | None
    uuid: str
    name: str
    state: Literal["ok", "paused", "out-of-service"]
    problem: str | None
    allowed: bool
    memory_total: int | None
    memory_capacity: int | None
    memory_used: int | None
    memory_granted: int | None
    memory_strangers: int | None
    memory_free: int | None
    utilization: int | None


_View = TypeVar("_View", Job, Gpu)


def _typed(kind: type[_View], view: dict[str, Any]) -> _View:
    return kind(**{field.name: view[field.name] for field in dataclasses.fields(kind)})


def _job(view: dict[str, Any]) -> Job:
    # JSON has no NaN or infinity, so those come as null.
    metrics = {
        name: math.nan if value is None else value for name, value in view["metrics"].items()
    }
    return _typed(Job, view | {"metrics": metrics})


def _command(command: Iterable[Word]) -> object:
    if isinstance(command, str | bytes):
        raise TypeError("a command is a list of words, such as ['python', 'train.py']")
    return words(command)


class Client:
    """Queues commands and reads their jobs. A batch's id works wherever a job's does.

    Like the `berth` command, each call takes the process's variables and folder as they are then,
    and starts the daemon if need be. Any thread or forked child may use the same client.
    """

    def submit(self, command: Iterable[Word], **options: Unpack[JobOptions]) -> str:
        """Queue a command, and return its id."""
        id = _native.Id()
        call("submit", words(spell(options, JobOptions)), _command(command), id)
        return os.fsdecode(id.text)

    def sweep(
        self, params: Sequence[Word], command: Iterable[Word], **options: Unpack[SweepOptions]
    ) -> str:
        """Queue a trial for each combination of parameters, such as `["lr=0.1,0.01", "n=2,4"]`.

        Returns the batch's id, which is empty if `skip_done` left nothing to run.
        """
        if isinstance(params, str | bytes | Mapping):
            raise TypeError("parameters are a list of words, such as ['lr=0.1,0.01']")
        id = _native.Id()
        call("sweep", words(spell(options, SweepOptions)), words(params), _command(command), id)
        return os.fsdecode(id.text)

    def wait(self, id: str, timeout: float | None = None) -> bool:
        """Wait for the end, and return whether no job failed or was cancelled."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            left = max(deadline - time.monotonic(), 0)
            outcome = call("wait", encode(id), min(left, _WAIT_SLICE))
            if outcome != _native.UNFINISHED:
                return outcome == _native.SUCCEEDED
            if left <= _WAIT_SLICE:
                raise TimeoutError(f"{id} has not finished after {timeout} s")

    def cancel(self, id: str) -> None:
        """Ask for the end. A running job may take its grace period, so wait() if that matters."""
        call("cancel", encode(id))

    def hold(self, id: str) -> None:
        """Keep queued jobs from starting."""
        call("hold", encode(id))

    def release(self, id: str) -> None:
        """Let held jobs start."""
        call("release", encode(id))

    def retry(self, id: str, *, only_failed: bool = False) -> None:
        """Queue finished jobs again."""
        call("retry", encode(id), only_failed)

    def jobs(self, id: str | None = None) -> list[Job]:
        """The jobs that an id names, or every job."""
        return [_job(view) for view in report("jobs", None if id is None else encode(id))]

    def job(self, id: str) -> Job:
        """One job. For a batch, use jobs()."""
        first, *others = self.jobs(id)
        if others:
            raise Refused(f"{id} is a batch; name one of its jobs, such as {first.id}")
        return first

    def logs(self, id: str) -> str:
        """The output so far of one job's latest attempt. It is empty until the job starts."""
        job = self.job(id)
        if job.attempts and not job.log:
            raise Refused(f"job {id} wrote to its caller's terminal, so it has no log")
        try:
            return os.fsdecode(Path(job.log).read_bytes()) if job.log else ""
        except FileNotFoundError:
            return ""

    def results(
        self, id: str, *, min: str | None = None, max: str | None = None, last: bool = False
    ) -> list[Job]:
        """A batch's jobs, ranked by the best value of a metric in each, or by its last."""
        if min and max:
            raise Refused("min and max each rank the trials; give only one")
        metric = min or max
        ranking = _native.RANK_HIGHEST * bool(max) | _native.RANK_LAST * last
        views = report("results", encode(id), encode(metric) if metric else None, ranking)
        return [_job(view) for view in views]

    def why(self, id: str) -> str:
        """Why a job waits, or how it ended."""
        return str(report("why", encode(id))["why"])

    def gpus(self) -> list[Gpu]:
        """This machine's GPUs."""
        return [_typed(Gpu, view) for view in report("gpus")]
