"""Calls libberth through ctypes, which releases the GIL during each call."""

import ctypes
import functools
import json
import os
import shutil
from collections.abc import Iterable
from ctypes import (
    POINTER,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_long,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from ._errors import Error, Refused

LIBRARY = "lib/libberth.so.0"

# These mirror the enums of berth.h.
SUCCEEDED, FAILED, UNFINISHED = range(3)
REMOVE_FOLDERS = 1

Word = str | bytes | os.PathLike[str]


class Failure(ctypes.Structure):
    _fields_ = (("refused", c_int), ("message", c_char * 1024))


class Reading(ctypes.Structure):
    _fields_ = (("allocated", c_uint64), ("refusals", c_uint64))


class Gpu(ctypes.Structure):
    _fields_ = (("uuid", c_char * 96), ("capacity", c_uint64), ("free", c_uint64))


_FAILURE = POINTER(Failure)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "open": (c_void_p, _FAILURE),
    "close": (None, c_void_p),
    "wait": (c_int, c_void_p, c_char_p, c_double, _FAILURE),
    "cancel": (c_int, c_void_p, c_char_p, _FAILURE),
    "hold": (c_int, c_void_p, c_char_p, _FAILURE),
    "release": (c_int, c_void_p, c_char_p, _FAILURE),
    "remove": (c_int, c_void_p, c_char_p, c_int, _FAILURE),
    "remove_older_than": (c_int, c_void_p, c_char_p, c_int, _FAILURE),
    "pause": (c_int, c_void_p, c_char_p, _FAILURE),
    "resume": (c_int, c_void_p, c_char_p, _FAILURE),
    "jobs_with": (c_void_p, c_void_p, c_char_p, POINTER(c_char_p), _FAILURE),
    "show": (c_void_p, c_void_p, c_char_p, _FAILURE),
    "logs": (c_void_p, c_void_p, c_char_p, c_long, POINTER(c_size_t), _FAILURE),
    "disk_use": (c_void_p, c_void_p, _FAILURE),
    "results_with": (c_void_p, c_void_p, POINTER(c_char_p), POINTER(c_char_p), _FAILURE),
    "report_with": (c_void_p, c_void_p, POINTER(c_char_p), POINTER(c_char_p), _FAILURE),
    "fetch": (c_void_p, c_void_p, c_char_p, c_char_p, _FAILURE),
    "metrics": (c_void_p, c_void_p, c_char_p, _FAILURE),
    "why": (c_void_p, c_void_p, c_char_p, _FAILURE),
    "gpus": (c_void_p, c_void_p, _FAILURE),
    "private_options": (c_void_p,),
    "private_submit": (c_void_p, c_void_p, c_char_p, _FAILURE),
    "private_edit": (c_void_p, c_void_p, c_char_p, c_char_p, POINTER(c_char_p), _FAILURE),
    "private_for_head": (c_void_p, c_void_p, c_char_p, _FAILURE),
    "private_cap": (c_void_p, c_double),
    "private_find_gpu": (c_void_p, c_char_p),
    "private_measure_gpu": (c_bool, c_void_p, POINTER(Gpu)),
    "private_charged": (c_uint64, c_char_p, c_char_p),
    "private_ledger": (c_void_p,),
    "private_read": (None, c_void_p, POINTER(Reading)),
    "private_explain_refusal": (c_void_p, c_void_p),
}


@functools.cache
def prefix() -> Path:
    """Find the installation that holds this package. A checkout uses the one on the PATH."""
    places = list(Path(__file__).absolute().parents)
    if program := shutil.which("berth"):
        places.append(Path(program).resolve().parents[1])
    for place in places:
        # On Debian /lib is /usr/lib, so / would be mistaken for the installation in /usr.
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


def encode_list(words: Iterable[Word]) -> ctypes.Array[c_char_p]:
    """Make a list of strings that ends with NULL."""
    items = [*map(encode, words), None]
    return (c_char_p * len(items))(*items)


def json_text(word: Word) -> str:
    """Return a string that encode_json() delivers as the word's bytes, in any locale."""
    return encode(word).decode(errors="surrogateescape")


def encode_json(value: object) -> bytes:
    r"""Write JSON for libberth, in which a byte that is not valid UTF-8 is `\udcXX`."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def take_bytes(address: int, length: int | None = None) -> bytes:
    """Copy what libberth allocated, and free it. Without a length, it ends at its first NUL."""
    data = (
        ctypes.string_at(address) if length is None else (c_char * length).from_address(address).raw
    )
    ctypes.CDLL(None).free(c_void_p(address))
    return data


def take_text(address: int) -> str:
    return take_bytes(address).decode(errors="surrogateescape")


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


def call_json(name: str, *arguments: object) -> Any:
    """Make a call that returns JSON, and parse it."""
    return json.loads(take_text(call(name, *arguments)))
