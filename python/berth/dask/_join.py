"""The Python half of `berth worker`. The C half has already parsed the command line."""

import asyncio
import json
import signal
import sys
from typing import Any

from distributed import Security

from .._errors import Error, Refused
from ._workers import CUDAWorker

_WHOLE_NUMBERS = ("nworkers", "nthreads")
_TLS = {"tls_ca_file": "tls_ca_file", "tls_cert": "tls_worker_cert", "tls_key": "tls_worker_key"}


def _resources(text: str) -> dict[str, float]:
    pairs = (item.partition("=") for item in text.replace(",", " ").split())
    try:
        return {name: float(amount) for name, _, amount in pairs}
    except ValueError:
        raise Refused(f"--resources cannot read {text!r}; write it as DISK=2,LICENCE=1") from None


def _keywords(flags: dict[str, Any]) -> dict[str, Any]:
    options = {name.replace("-", "_"): value for name, value in flags.items()}
    for name in options.keys() & _WHOLE_NUMBERS:
        options[name] = int(options[name])
    if "preload" in options:
        options["preload"] = options["preload"].split(",")
    if "resources" in options:
        options["resources"] = _resources(options["resources"])
    if tls := {_TLS[name]: options.pop(name) for name in options.keys() & _TLS}:
        options["security"] = Security(require_encryption=True, **tls)
    return options


async def _serve(options: dict[str, Any]) -> None:
    workers = CUDAWorker(options.pop("address", None), **options)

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
    try:
        asyncio.run(_serve(_keywords(json.loads(flags))))
    except Error as error:
        print(f"berth: {error}", file=sys.stderr)
        return 2 if isinstance(error, Refused) else 1
    return 0
