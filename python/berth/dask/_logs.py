"""Copies the logs and curves of a delegated job from its machine to the head, piece by piece."""

import contextlib
import dataclasses
import os
import time
from pathlib import Path
from typing import Any

from ._code import PIECE_BYTES

_LEAST_PIECE_BYTES = 1 << 14
_CURVES_SUFFIX = ".curves"

# The curves travel whole, so those of a running attempt are sent only this often.
_CURVES_SECONDS = 5


@dataclasses.dataclass
class Copied:
    """How much of one attempt the head has. The times are the machine's."""

    offset: int = 0
    curves_changed: int = 0
    curves_sent: float = float("-inf")


@dataclasses.dataclass
class News:
    output: bytes
    curves: bytes | None
    copied: Copied  # This counts the news itself.
    more: bool


def _read_attempt(log: str, ended: bool, copied: Copied, limit: int) -> News:
    news = News(b"", None, dataclasses.replace(copied), more=False)
    with contextlib.suppress(OSError), open(log, "rb") as file:
        news.output = os.pread(file.fileno(), limit, copied.offset)
        news.copied.offset += len(news.output)
        news.more = len(news.output) == limit
    if ended or time.time() >= copied.curves_sent + _CURVES_SECONDS:
        with contextlib.suppress(OSError), open(log + _CURVES_SUFFIX, "rb") as file:
            changed = os.fstat(file.fileno()).st_ctime_ns
            if changed != copied.curves_changed:
                news.curves = file.read()
                news.copied.curves_changed, news.copied.curves_sent = changed, time.time()
    return news


def read(job: dict[str, Any], copied: list[Copied], jobs: int) -> list[News]:
    """On the machine, return what is new in each attempt of one of its `jobs` jobs."""
    limit = max(PIECE_BYTES // jobs, _LEAST_PIECE_BYTES)
    return [
        _read_attempt(log, "outcome" in attempt, copied[i] if i < len(copied) else Copied(), limit)
        for i, (log, attempt) in enumerate(zip(job["logs"], job["attempts"], strict=True))
    ]


def _write(path: Path, data: bytes, offset: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "r+b" if offset and path.exists() else "wb") as file:
        file.seek(offset)
        file.write(data)


class Mirror:
    """On the head, the files of the attempts that one order makes."""

    def __init__(self, order: dict[str, Any]) -> None:
        self._prefix: str = order["log_prefix"]
        self._earlier: int = order["earlier_attempts"]
        known = order["known_attempts"] - self._earlier
        logs = map(self._log, range(known))
        self.copied = [Copied(log.stat().st_size if log.exists() else 0) for log in logs]
        # A job that was cancelled just as it started may have left files under the next number.
        for suffix in "", _CURVES_SUFFIX:
            with contextlib.suppress(OSError):
                self._log(known, suffix).unlink()

    def _log(self, index: int, suffix: str = "") -> Path:
        return Path(f"{self._prefix}{self._earlier + index + 1}.log{suffix}")

    def _write(self, index: int, news: News) -> None:
        if news.output:
            _write(self._log(index), news.output, news.copied.offset - len(news.output))
        if news.curves:
            _write(draft := self._log(index, _CURVES_SUFFIX + ".new"), news.curves, 0)
            draft.replace(self._log(index, _CURVES_SUFFIX))

    def write(self, pieces: list[News], attempts: list[dict[str, Any]]) -> None:
        """What a full disk refuses is asked for again, but does not hold up an attempt's end."""
        self.copied += [Copied() for _ in pieces[len(self.copied) :]]
        for index, (news, attempt) in enumerate(zip(pieces, attempts, strict=True)):
            try:
                self._write(index, news)
                self.copied[index] = news.copied
            except OSError as error:
                news.more = False
                if "outcome" in attempt:
                    problem = f"some output is missing from the log: {error.strerror}"
                    attempt.setdefault("message", problem)
