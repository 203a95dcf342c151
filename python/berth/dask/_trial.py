"""One trial of `berth sweep --dask`, on a worker. It divides the worker's lease, as any job may."""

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

_POLL_SECONDS = 0.25

# The first line of output names the job, whose record has the trial's outcome and peak.
_START = 'echo "$BERTH_JOB_ID"; cd "$1"; export BERTH_JOB_DIR="$2"; shift 2; exec "$@" 2>&1'

_OUTCOME = (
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


def _command(order: dict[str, Any]) -> list[str]:
    """The sweep's own folders serve where this machine has them, as on shared storage."""
    folder = order["folder"]
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError:
        folder = tempfile.mkdtemp(prefix="berth-trial-")
    cwd = order["cwd"] if os.path.isdir(order["cwd"]) else os.getcwd()
    words = (word.replace(order["folder"], folder) for word in order["command"])
    return ["/bin/sh", "-c", _START, "berth", cwd, folder, *words]


def _is_wanted() -> bool:
    """Dask lets a cancelled task run on, and only marks it."""
    worker = get_worker()
    return bool(worker.state.tasks[worker.get_current_task()].state != "cancelled")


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
        return {name: job[name] for name in _OUTCOME}, output.read()


def run(text: str) -> tuple[str, bytes]:
    """Returns the outcome as JSON, which keeps bytes that are not UTF-8, and the last log."""
    order = json.loads(text)
    command = _command(order)
    for attempts in range(1, order["retries"] + 2):
        get_worker().log_event(order["topic"], order["id"])
        outcome, log = _attempt(order["lease"], command)
        if outcome["reason"] == "interrupted":  # as when its worker is being shut down
            raise Reschedule
        outcome |= {"attempts": attempts, "host": socket.gethostname()}
        if outcome["state"] != "failed" or not _is_wanted():
            break
    return json.dumps(outcome), log
