"""libberth, through ctypes, which releases the GIL for the length of each call."""

import ctypes
import functools
import json
import os
import shutil
from collections.abc import Iterable
from ctypes import POINTER, c_char, c_char_p, c_double, c_int, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from ._errors import Error, Refused

LIBRARY = "lib/libberth.so.0"

# The enums of berth.h.
SUCCEEDED, FAILED, UNFINISHED = range(3)
RANK_HIGHEST, RANK_LAST = 1, 2

Word = str | bytes | os.PathLike[str]


class Failure(ctypes.Structure):
    _fields_ = (("refused", c_int), ("message", c_char * 1024))


class Id(ctypes.Structure):
    _fields_ = (("text", c_char * 32),)


class Reading(ctypes.Structure):
    _fields_ = (("allocated", c_uint64), ("refusals", c_uint64))


_WORDS, _FAILURE = POINTER(c_char_p), POINTER(Failure)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "open": (c_void_p, _FAILURE),
    "close": (None, c_void_p),
    "submit": (c_int, c_void_p, _WORDS, _WORDS, POINTER(Id), _FAILURE),
    "sweep": (c_int, c_void_p, _WORDS, _WORDS, _WORDS, POINTER(Id), _FAILURE),
    "wait": (c_int, c_void_p, c_char_p, c_double, _FAILURE),
    "cancel": (c_int, c_void_p, c_char_p, _FAILURE),
    "hold": (c_int, c_void_p, c_char_p, _FAILURE),
    "release": (c_int, c_void_p, c_char_p, _FAILURE),
    "retry": (c_int, c_void_p, c_char_p, c_int, _FAILURE),
    "jobs": (c_void_p, c_void_p, c_char_p, _FAILURE),
    "results": (c_void_p, c_void_p, c_char_p, c_char_p, c_int, _FAILURE),
    "why": (c_void_p, c_void_p, c_char_p, _FAILURE),
    "gpus": (c_void_p, c_void_p, _FAILURE),
    "private_cap": (c_void_p, c_double),
    "private_ledger": (c_void_p,),
    "private_read": (None, c_void_p, POINTER(Reading)),
    "private_explain_refusal": (c_void_p, c_void_p),
}


@functools.cache
def prefix() -> Path:
    """The installation that holds this package or, for a checkout, the one on the PATH."""
    places = list(Path(__file__).absolute().parents)
    if program := shutil.which("berth"):
        places.append(Path(program).resolve().parents[1])
    for place in places:
        # On Debian /lib is /usr/lib, so / would pass for the installation that is in /usr.
        if place != place.parent and (place / LIBRARY).exists():
            return place
    raise Error(f"cannot find {LIBRARY} above {__file__} or beside `berth`; reinstall berth-gpu")


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(prefix() / LIBRARY))
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(loaded, f"berth_{name}")
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise Error(f"cannot load libberth ({error}); reinstall berth-gpu") from None
    return loaded


def encode(word: Word) -> bytes:
    data = os.fsencode(word)
    if b"\0" in data:
        raise Refused(f"{word!r} holds a NUL, which no argument can; remove it")
    return data


def words(items: Iterable[Word]) -> "ctypes.Array[c_char_p]":
    encoded = [*map(encode, items), None]
    return (c_char_p * len(encoded))(*encoded)


def take_text(address: int) -> str:
    """Copy a string that libberth allocated, and free it."""
    text = ctypes.string_at(address).decode(errors="surrogateescape")
    ctypes.CDLL(None).free(c_void_p(address))
    return text


def _checked(name: str, *arguments: object) -> int:
    failure = Failure()
    result: int | None = getattr(library(), f"berth_{name}")(*arguments, failure)
    if result is None or result == -1:
        raise (Refused if failure.refused else Error)(os.fsdecode(failure.message))
    return result


def call(name: str, *arguments: object) -> int:
    """Make one call on a connection of its own, so that threads and forks share nothing."""
    client = _checked("open")
    try:
        return _checked(name, client, *arguments)
    finally:
        library().berth_close(client)


def report(name: str, *arguments: object) -> Any:
    return json.loads(take_text(call(name, *arguments)))
