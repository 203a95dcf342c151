"""Client, which queues commands and sweeps and reads their jobs."""

from __future__ import annotations

import ctypes
import dataclasses
import logging
import math
import os
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, overload

from . import _native
from ._errors import Refused
from ._grid import make_grid, refuse_formulas
from ._native import Word, call, call_json, encode, encode_json, encode_list, json_text
from ._option_types import EditOptions, JobOptions, SweepOptions
from ._options import Devices, Duration, spell_changes, spell_duration, spell_for, spell_value
from ._results import Flaw, Group, Names, Query, arguments_for, call_for_rows, with_nan

if TYPE_CHECKING:
    from typing_extensions import Unpack

State = Literal["held", "queued", "running", "done", "failed", "cancelled", "pruned"]
Params = Mapping[str, object] | Iterable[Word]

log = logging.getLogger("berth")

# Python sees Ctrl-C only between calls into C, so each call waits this many seconds at most.
_WAIT_SLICE = 0.25


@dataclasses.dataclass(frozen=True)
class Job:
    """A job as `berth show --json` gives it. Sizes are bytes, and times are seconds since 1970."""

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
    flaw: Flaw | None = dataclasses.field(default=None, compare=False)  # Only a ranking sets it.
    git_commit: str | None = None
    git_dirty: bool | None = None
    host: str | None = None
    gpu_model: str | None = None
    dask: str | None = None  # With this scheduler's address, `gpus` and `folder` are on `host`.
    expected_end: float | None = dataclasses.field(default=None, compare=False)
    preemptions: int | None = None


@dataclasses.dataclass(frozen=True)
class Gpu:
    """A GPU as `berth gpus --json` gives it. Sizes are bytes, and None means unknown."""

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


@dataclasses.dataclass(frozen=True)
class DryRun:
    """What a submission would queue.

    There would be `size` jobs, and an idle machine would run `at_once` of them together.
    `limited_by` names what limits that number. `commands` and `params` describe each of the first
    10,000 jobs.
    """

    size: int
    at_once: int
    limited_by: str | None
    commands: list[list[str]]
    params: list[dict[str, str]]


@dataclasses.dataclass(frozen=True)
class DiskUse:
    """The bytes that jobs have left on disk. `complete` is False if a folder could not be read."""

    logs: int
    job_folders: int
    snapshots: int
    complete: bool


_View = TypeVar("_View", Job, Group, Gpu, DiskUse)


def _typed(kind: type[_View], view: dict[str, Any]) -> _View:
    return kind(**{field.name: view[field.name] for field in dataclasses.fields(kind)})


def _job(view: dict[str, Any]) -> Job:
    # A daemon from an earlier release lacks the members that have a default.
    absent = {field.name: None for field in dataclasses.fields(Job) if field.default is None}
    return _typed(Job, absent | view | {"metrics": with_nan(view["metrics"])})


def _group(view: dict[str, Any]) -> Group:
    return _typed(Group, view | {key: with_nan(view[key]) for key in ("metrics", "std")})


def _command(command: Iterable[Word]) -> list[str]:
    if isinstance(command, str | bytes):
        raise TypeError("a command is a list of words, such as ['python', 'train.py']")
    return list(map(json_text, command))


def _params(params: Params) -> dict[str, object]:
    if isinstance(params, Mapping):
        return {"grid": make_grid(params)}
    words = list(params)
    if isinstance(params, str | bytes) or not all(
        isinstance(word, str | bytes | os.PathLike) for word in words
    ):
        raise TypeError(
            "parameters are a dict, such as {'lr': [0.1, 0.01]}, "
            "or a list of words, such as ['lr=0.1,0.01']"
        )
    return {"params": list(map(json_text, words))}


def _log_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        log.log(logging.WARNING if notice.startswith("warning: ") else logging.INFO, "%s", notice)


def _edit(action: str, id: str, options: list[str]) -> None:
    _log_notices(call_json("private_edit", encode(action), encode(id), encode_list(options)))


def _submit(
    work: Mapping[str, object], options: list[str], cwd: Word | None, dry_run: bool
) -> str | DryRun:
    request = {
        **work,
        "options": list(map(json_text, options)),
        "cwd": None if cwd is None else json_text(cwd),
        "dry_run": bool(dry_run),
    }
    answer = call_json("private_submit", encode_json(request))
    _log_notices(answer["notices"])
    if not dry_run:
        return answer.get("id") or ""
    return DryRun(
        size=answer["size"],
        at_once=answer.get("at_once", 0),
        limited_by=answer.get("limited_by"),
        commands=[job["command"] for job in answer["jobs"]],
        params=[job["params"] for job in answer["jobs"]],
    )


def _devices(devices: Devices | None) -> bytes | None:
    return None if devices is None else encode(spell_value(devices))


def _filter(kind: str, values: Names | None) -> list[str]:
    if values is None:
        return []
    if not (listed := [values] if isinstance(values, str) else list(values)):
        raise Refused(f"{kind} lists no value; give at least one, or None")
    return [f"{kind}={value}" for value in listed]


class Client:
    """Queues commands and reads their jobs. A batch's id works wherever a job's does.

    So does "last", and so does a name, which means the newest job or batch with that name.

    Like the `berth` command, each call takes the process's current environment and folder, and
    starts the daemon if none is running. Threads and forked children may share a client.
    """

    @overload
    def submit(
        self,
        command: Iterable[Word],
        *,
        cwd: Word | None = None,
        dry_run: Literal[False] = False,
        **options: Unpack[JobOptions],
    ) -> str: ...
    @overload
    def submit(
        self,
        command: Iterable[Word],
        *,
        cwd: Word | None = None,
        dry_run: Literal[True],
        **options: Unpack[JobOptions],
    ) -> DryRun: ...
    def submit(
        self,
        command: Iterable[Word],
        *,
        cwd: Word | None = None,
        dry_run: bool = False,
        **options: Unpack[JobOptions],
    ) -> str | DryRun:
        """Queue a command, and return its id.

        The options are those of `berth submit`, with underscores for dashes. A duration may be
        text such as "2h", a number of seconds, or a timedelta.

        The job runs in `cwd`, or by default in this process's folder. With `dry_run`, nothing is
        queued, and the result is a DryRun.
        """
        return _submit({"command": _command(command)}, spell_for("submit", options), cwd, dry_run)

    @overload
    def submit_file(
        self,
        path: Word,
        *,
        cwd: Word | None = None,
        dry_run: Literal[False] = False,
        **options: Unpack[JobOptions],
    ) -> str: ...
    @overload
    def submit_file(
        self,
        path: Word,
        *,
        cwd: Word | None = None,
        dry_run: Literal[True],
        **options: Unpack[JobOptions],
    ) -> DryRun: ...
    def submit_file(
        self,
        path: Word,
        *,
        cwd: Word | None = None,
        dry_run: bool = False,
        **options: Unpack[JobOptions],
    ) -> str | DryRun:
        """Queue each line of a file as a shell command, and return the batch's id.

        This is `berth submit --from`. A relative `path` starts from this process's folder, not from
        `cwd`. The other arguments are those of submit(). The id is empty if `shard` has no line.
        """
        return _submit({"from": json_text(path)}, spell_for("submit", options), cwd, dry_run)

    @overload
    def sweep(
        self,
        params: Params,
        command: Iterable[Word],
        *,
        cwd: Word | None = None,
        dry_run: Literal[False] = False,
        **options: Unpack[SweepOptions],
    ) -> str: ...
    @overload
    def sweep(
        self,
        params: Params,
        command: Iterable[Word],
        *,
        cwd: Word | None = None,
        dry_run: Literal[True],
        **options: Unpack[SweepOptions],
    ) -> DryRun: ...
    def sweep(
        self,
        params: Params,
        command: Iterable[Word],
        *,
        cwd: Word | None = None,
        dry_run: bool = False,
        **options: Unpack[SweepOptions],
    ) -> str | DryRun:
        """Queue a trial for each combination of parameters, and return the batch's id.

        `params` is a dict such as `{"lr": [0.1, 0.01], "seed": range(3)}`. Its values are data:

        - Text and paths are never split or read as formulas. Only `{berth.dir}` and `{berth.id}`
          in them are filled in.
        - A single value goes to every trial, and None leaves the parameter out of a trial.
        - `{"amp": [False, True]}` is a switch, which adds nothing or `--amp`.
        - A list or dict inside the list is one value, and is passed as JSON.

        `params` may instead list the command line's words, such as `["lr=loguniform:1e-5:1e-2"]`.

        The options are those of `berth sweep`, with `pass_` for `--pass`. See submit() for the
        other arguments. The id is empty if `skip_done` or `shard` left nothing to run.
        """
        if options.get("optimize") and isinstance(params, Mapping):
            refuse_formulas(params)
        work = {**_params(params), "command": _command(command)}
        return _submit(work, spell_for("sweep", options), cwd, dry_run)

    @overload
    def sweep_file(
        self,
        path: Word,
        params: Params | None = None,
        command: Iterable[Word] | None = None,
        *,
        cwd: Word | None = None,
        dry_run: Literal[False] = False,
        **options: Unpack[SweepOptions],
    ) -> str: ...
    @overload
    def sweep_file(
        self,
        path: Word,
        params: Params | None = None,
        command: Iterable[Word] | None = None,
        *,
        cwd: Word | None = None,
        dry_run: Literal[True],
        **options: Unpack[SweepOptions],
    ) -> DryRun: ...
    def sweep_file(
        self,
        path: Word,
        params: Params | None = None,
        command: Iterable[Word] | None = None,
        *,
        cwd: Word | None = None,
        dry_run: bool = False,
        **options: Unpack[SweepOptions],
    ) -> str | DryRun:
        """Queue the sweep that a W&B sweep file describes, and return the batch's id.

        This is `berth sweep --file`. Each of `params` replaces the file's parameter of that name,
        or is added. `command` replaces the file's command, and the options override the file's.
        See sweep() for their forms.

        A relative `path` starts from this process's folder, and the file's `program` from `cwd`.
        """
        work = _params([] if params is None else params)
        if command is not None:
            work["command"] = _command(command)
        words = [f"file={os.fsdecode(path)}", *spell_for("sweep", options)]
        return _submit(work, words, cwd, dry_run)

    def wait(self, id: str, timeout: float | None = None) -> bool:
        """Wait until the jobs finish. Return True unless one of them failed or was cancelled.

        berth halts a sweep whose first trials all fail. A wait for its held trials, or for work
        that runs after them, then returns False.
        """
        id = call_json("show", encode(id))["id"]  # A later job must not take over `last` or a name.
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            left = max(deadline - time.monotonic(), 0)
            outcome = call("wait", encode(id), min(left, _WAIT_SLICE))
            if outcome != _native.UNFINISHED:
                return outcome == _native.SUCCEEDED
            if left <= _WAIT_SLICE:
                raise TimeoutError(f"{id} has not finished after {timeout} s")

    def cancel(self, id: str) -> None:
        """Cancel jobs, and return at once. A running job may take its grace period to end."""
        call("cancel", encode(id))

    def hold(self, id: str) -> None:
        """Keep queued jobs from starting."""
        call("hold", encode(id))

    def release(self, id: str) -> None:
        """Let held jobs start."""
        call("release", encode(id))

    def edit(self, id: str, **options: Unpack[EditOptions]) -> None:
        """Change the options of a job or of the rest of a batch, as `berth edit` does.

        The options are those of submit(). False drops a switch, and `unset` drops any options.
        """
        _edit("edit", id, spell_changes(options))

    def requeue(self, id: str, **options: Unpack[EditOptions]) -> None:
        """End running jobs and queue them again, with any options of edit(). It returns at once."""
        _edit("requeue", id, spell_changes(options))

    def retry(
        self,
        id: str,
        *,
        only_failed: bool = False,
        reason: Names | None = None,
        **options: Unpack[EditOptions],
    ) -> None:
        """Queue finished jobs again, with any options of edit().

        `reason` keeps only the jobs that failed for that reason, or for one of several.
        """
        chosen = [*["failed"] * bool(only_failed), *_filter("reason", reason)]
        _edit("retry", id, [*chosen, *spell_changes(options)])

    def remove(self, id: str, *, folders: bool = False) -> None:
        """Forget a job or a whole batch, and delete its logs, as `berth rm` does.

        Waiting jobs are cancelled first, and running jobs are refused. With `folders`, each job's
        own folder (BERTH_JOB_DIR) is deleted too, and so is its snapshot if no other job has it.
        """
        call("remove", encode(id), _native.REMOVE_FOLDERS * bool(folders))

    def remove_older_than(self, age: Duration, *, folders: bool = False) -> int:
        """Remove the jobs and batches that finished longer ago than `age`, and return how many.

        `age` is text such as "30d", a number of seconds, or a timedelta.
        """
        flags = _native.REMOVE_FOLDERS * bool(folders)
        return call("remove_older_than", encode(spell_duration(age)), flags)

    def pause(self, devices: Devices | None = None) -> None:
        """Start no more jobs on these GPUs, or by default anywhere. Running jobs continue."""
        call("pause", _devices(devices))

    def resume(self, devices: Devices | None = None) -> None:
        """Start jobs again on these GPUs, or by default everywhere."""
        if call("resume", _devices(devices)):
            log.warning("the whole queue is still paused; resume() with no GPU starts it again")

    def jobs(
        self,
        id: str | None = None,
        *,
        state: State | Iterable[State] | None = None,
        reason: Names | None = None,
        name: Names | None = None,
    ) -> list[Job]:
        """Return the jobs that an id names, or by default every job.

        `state`, `reason` and `name` each keep only the jobs with that value, or one of several.
        """
        options = [*_filter("state", state), *_filter("reason", reason), *_filter("name", name)]
        views = call_for_rows("jobs_with", None if id is None else encode(id), encode_list(options))
        return list(map(_job, views))

    def job(self, id: str) -> Job:
        """Return one job. For a batch, use jobs()."""
        first, *others = self.jobs(id)
        if others:
            raise Refused(f"{id} is a batch; name one of its jobs, such as {first.id}")
        return first

    def curves(self, id: str) -> dict[str, list[tuple[float, float]]]:
        """Return the (step, value) points of each of one job's metrics, as `berth metrics` does."""
        (job,) = call_json("metrics", encode(self.job(id).id))
        return {
            name: [(step, math.nan if value is None else value) for step, value in points]
            for name, points in job["curves"].items()
        }

    def logs(self, id: str, *, tail: int | None = None) -> str:
        """Return the output of one job's latest attempt. It is empty until the job starts.

        With `tail`, it is only that many last lines, and a progress bar is only its last state.
        """
        if tail is not None and tail < 0:
            raise Refused(f"tail is {tail}; give a number of lines that is 0 or more, or None")
        lines, length = -1 if tail is None else min(tail, sys.maxsize), ctypes.c_size_t()
        address = call("logs", encode(self.job(id).id), lines, length)
        return os.fsdecode(_native.take_bytes(address, length.value))

    def fetch(self, id: str, dest: Word | None = None) -> Path:
        """Copy a job's folder here from wherever it ran, as `berth fetch` does, and return `dest`.

        `dest` is `berth-ID` by default. It must be new, empty, or an earlier copy of the same job,
        which is then refreshed. Each started job of a batch goes into a subfolder named by its id.
        """
        answer = call_json("fetch", encode(id), None if dest is None else encode(dest))
        for notice in answer["notices"]:
            log.warning("%s", notice)
        return Path(os.fsdecode(answer["folder"].encode(errors="surrogateescape")))

    @overload
    def results(
        self, id: Names, *, mean_over: None = None, top: int | None = None, **query: Unpack[Query]
    ) -> list[Job]: ...
    @overload
    def results(
        self, id: Names, *, mean_over: Names, top: int | None = None, **query: Unpack[Query]
    ) -> list[Group]: ...
    def results(
        self,
        id: Names,
        *,
        mean_over: Names | None = None,
        top: int | None = None,
        **query: Unpack[Query],
    ) -> list[Job] | list[Group]:
        """Return the jobs of one id or of several, as `berth results` ranks them.

        `min` or `max` names the metric that ranks. Each job counts with its best value, or with its
        last if `last` is true. Jobs that have a `flaw` come after the sound ones.

        `where` keeps only the trials with some values, as in `{"lr": 0.1, "depth": [2, 4]}`.
        `mean_over` names a parameter, or several. The result is then a Group for each setting of
        the other parameters. `top` keeps only the first so many, which saves memory.
        """
        rows = call_for_rows("results_with", *arguments_for(id, mean_over, query, top))
        return list(map(_job, rows)) if mean_over is None else list(map(_group, rows))

    @overload
    def report(
        self,
        id: Names,
        path: None = None,
        *,
        mean_over: Names | None = None,
        **query: Unpack[Query],
    ) -> str: ...
    @overload
    def report(
        self, id: Names, path: Word, *, mean_over: Names | None = None, **query: Unpack[Query]
    ) -> None: ...
    def report(
        self,
        id: Names,
        path: Word | None = None,
        *,
        mean_over: Names | None = None,
        **query: Unpack[Query],
    ) -> str | None:
        """Write the HTML page of `berth report` to `path`. With no path, return the page.

        The other arguments are those of results(), except `top`. Only its owner can read a new
        file.
        """
        page = _native.take_text(call("report_with", *arguments_for(id, mean_over, query)))
        if path is None:
            return page
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(page.encode())
        return None

    def why(self, id: str) -> str:
        """Say why a job waits, or how it ended."""
        return str(call_json("why", encode(id))["why"])

    def expected_start(self, id: str) -> float | None:
        """Return when a queued job, or a batch's next one, should start. None means unknown."""
        return cast("float | None", call_json("why", encode(id)).get("expected_start"))

    def expected_end(self, id: str) -> float | None:
        """Return when an unfinished job, or a whole batch, should end. None means unknown."""
        return cast("float | None", call_json("show", encode(id)).get("expected_end"))

    def disk_use(self) -> DiskUse:
        """Return what logs, job folders and snapshots take on disk. It looks at every file."""
        return _typed(DiskUse, call_json("disk_use"))

    def gpus(self) -> list[Gpu]:
        """Return this machine's GPUs."""
        return [_typed(Gpu, view) for view in call_json("gpus")]
