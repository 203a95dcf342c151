"""Gets a batch's code to a machine. src/client/cluster.h describes the `code` of a batch."""

import asyncio
import contextlib
import hashlib
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from .._errors import Error

# No call carries much more than this, so that the scheduler's memory stays small.
PIECE_BYTES = 1 << 20

Call = Callable[..., Awaitable[Any]]


def _digest(path: str) -> bytes | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:
        return None


def digests(code: dict[str, Any], paths: list[str]) -> list[bytes | None]:
    return [_digest(code["top"] + path) for path in paths]


def _paths(code: dict[str, Any]) -> Any:
    if not code.get("archive"):
        return []
    with open(code["archive"], "rb") as archive:
        return json.loads(archive.readline())


def with_version(code: dict[str, Any]) -> dict[str, Any]:
    """Add a name for the archive as it is now. A retry may have replaced it."""
    with contextlib.suppress(KeyError, OSError):
        archive = Path(code["archive"])
        return code | {"version": f"{archive.name}-{archive.stat().st_mtime_ns:x}"}
    return code | {"version": "none"}


async def is_there(call: Call, code: dict[str, Any]) -> bool:
    """Whether a machine has the same source as the head at the same path.

    The path alone proves nothing, as an older copy may lie there. A file that changes here during
    the comparison, such as one that trials write to on shared storage, is not held against it.
    """
    if code.get("archive") and not code["top"]:
        return False
    paths = _paths(code)
    before = await asyncio.to_thread(digests, code, paths)
    if (theirs := await call("digests", code, paths)) in (None, before):
        return theirs is not None
    after = await asyncio.to_thread(digests, code, paths)
    return all(it == old or old != new for it, old, new in zip(theirs, before, after, strict=True))


def why_unsendable(code: dict[str, Any]) -> str:
    """Explain why code that has no archive cannot run on a machine that lacks it."""
    return f"there is no folder {code['folder']}, and {code['problem']}"


async def deliver(call: Call, code: dict[str, Any]) -> Any:
    """Return the project's folder in a machine's snapshot, or None if it needs no snapshot."""
    if code.get("archive") and (copy := await call("find_snapshot", code)):
        return copy
    if await is_there(call, code):
        return None
    if not code.get("archive"):
        raise Error(why_unsendable(code))
    with open(code["archive"], "rb") as archive:
        offset = 0
        while piece := archive.read(PIECE_BYTES):
            await call("receive", code, offset, piece)
            offset += len(piece)
    return await call("unpack", code)
