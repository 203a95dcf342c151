"""Checks that a scheduler answers. Dask waits for ever at a port that accepts and stays silent."""

import asyncio
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed.comm import connect

from .._errors import Refused


async def check_scheduler(
    address: str, connection: dict[str, Any], seconds: float | None = None
) -> None:
    seconds = seconds or parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    try:
        comm = await asyncio.wait_for(connect(address, seconds, **connection), seconds)
    except (OSError, ValueError, TypeError, asyncio.TimeoutError) as error:
        cause = f" ({error})" if isinstance(error, ValueError | TypeError) else ""
        raise Refused(
            f"cannot reach a Dask scheduler at {address}{cause}; start one, or mend the address"
        ) from None
    await comm.close()
