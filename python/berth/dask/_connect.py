"""Checks that a scheduler answers. Dask waits for ever at a port that accepts and stays silent."""

import asyncio
import json
import time
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed.comm import connect

from .._errors import Refused


def _patience(seconds: float | None) -> float:
    return seconds or float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))


async def check_scheduler(
    address: str, connection: dict[str, Any], seconds: float | None = None
) -> None:
    seconds = _patience(seconds)
    try:
        comm = await asyncio.wait_for(connect(address, seconds, **connection), seconds)
    except (OSError, ValueError, TypeError, asyncio.TimeoutError) as error:
        cause = f" ({error})" if isinstance(error, ValueError | TypeError) else ""
        hint = (
            "and check that --tls-ca-file, --tls-cert and --tls-key suit that scheduler"
            if address.startswith("tls://")
            else "which must begin with tls:// if the scheduler uses TLS"
        )
        raise Refused(
            f"cannot reach a Dask scheduler at {address}{cause}; start one, or mend the address, "
            + hint
        ) from None
    await comm.close()


async def read_scheduler_file(path: str, seconds: float | None = None) -> str:
    """Wait for a scheduler to write its file, and return the address in it."""
    deadline = time.monotonic() + _patience(seconds)
    while True:
        try:
            return str(json.loads(Path(path).read_bytes())["address"])
        except (OSError, ValueError, KeyError, TypeError):
            if time.monotonic() >= deadline:
                raise Refused(
                    f"no scheduler has written {path}; start one, or mend the path"
                ) from None
        await asyncio.sleep(0.1)
