"""Runs one trial of `berth sweep --dask` on a worker, as a job inside the worker's lease."""

import dataclasses
import json
import os
import select
import socket
import tempfile
from typing import Any

from distributed import Reschedule, get_worker

from .._client import Client
from .._lease import Lease
from . import _internals

_POLL_SECONDS = 0.25

# The first line of output names the job, whose record has the trial's outcome and peak.
_START_SCRIPT = 'echo "$BERTH_JOB_ID"; cd "$1"; export BERTH_JOB_DIR="$2"; shift 2; exec "$@" 2>&1'

_OUTCOME_FIELDS = (
    "state",
    "reason",
    "message",
    "exit_code",
    "signal",
    "gpus",
    "gpu_uuids",
    "gpu_mem",
    "gpu_mem_peak",
    "started",
    "ended",
)


def _command(spec: dict[str, Any]) -> list[str]:
    """Use the sweep's own folders if this machine can reach them, as it can on shared storage."""
    folder = spec["folder"]
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError:
        folder = tempfile.mkdtemp(prefix="berth-trial-")
    cwd = spec["cwd"] if os.path.isdir(spec["cwd"]) else os.getcwd()
    words = (word.replace(spec["folder"], folder) for word in spec["command"])
    return ["/bin/sh", "-c", _START_SCRIPT, "berth", cwd, folder, *words]


def _is_wanted() -> bool:
    """Whether the task is not cancelled. Dask only marks a cancelled task, and lets it run on."""
    worker = get_worker()
    return not _internals.is_cancelled(worker, worker.get_current_task())


def _attempt(options: list[str], command: list[str]) -> tuple[dict[str, Any], bytes]:
    with tempfile.TemporaryFile() as output:
        lease = Lease(options, command, stdout=output.fileno())
        while not select.select([lease], [], [], _POLL_SECONDS)[0] or lease.messages():
            if not _is_wanted():
                lease.stop()
                break
        lease.wait()
        output.seek(0)
        if not (id := output.readline().decode().strip()):
            return {"state": "failed", "reason": "launch", "message": str(lease.failure())}, b""
        client = Client()
        client.wait(id)
        job = dataclasses.asdict(client.job(id))
        return {name: job[name] for name in _OUTCOME_FIELDS}, output.read()


def run(text: str) -> tuple[str, bytes]:
    """Return the outcome as JSON, which preserves invalid UTF-8, and the last attempt's log."""
    spec = json.loads(text)
    command = _command(spec)
    for attempts in range(1, spec["retries"] + 2):
        get_worker().log_event(spec["topic"], spec["id"])
        outcome, log = _attempt(spec["lease"], command)
        if outcome["reason"] == "interrupted":  # The worker may be shutting down.
            raise Reschedule
        outcome |= {"attempts": attempts, "host": socket.gethostname()}
        if outcome["state"] != "failed" or not _is_wanted():
            break
    return json.dumps(outcome), log
