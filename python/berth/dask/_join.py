"""The Python half of `berth worker`. It runs the workers until they end or a signal arrives."""

import asyncio
import json
import signal
import subprocess
import sys
from typing import Any

from .._errors import Error, Refused
from .._lease import survive_slurm_warnings
from . import _command_line
from ._spec import WorkerSpec, dry_run_command
from ._sweep_worker import SweepWorker
from ._workers import CUDAWorker


def _dry_run(options: dict[str, Any]) -> int:
    """Check the options, and leave the counting to the C half."""
    format_flags = ["--json"] if options.pop("json", False) else []
    for name in "scheduler", "nworkers", "pid_file":
        options.pop(name, None)
    return subprocess.call([*dry_run_command(WorkerSpec.read(options).lease), *format_flags])


async def _serve(options: dict[str, Any]) -> None:
    workers = (SweepWorker if options.pop("sweeps", False) else CUDAWorker)(**options)

    async def work() -> None:
        await workers
        await workers.finished()

    working = asyncio.create_task(work())
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, working.cancel)
    await asyncio.wait([working])
    await workers.close()
    if not working.cancelled():
        working.result()


def main(flags: str) -> int:
    survive_slurm_warnings()
    try:
        options = _command_line.read(json.loads(flags))
        if "sweeps" not in options and options.pop("dry_run", False):
            return _dry_run(options)
        asyncio.run(_serve(options))
    except Error as error:
        print(f"berth: {_command_line.describe(error)}", file=sys.stderr)
        return 2 if isinstance(error, Refused) else 1
    return 0
