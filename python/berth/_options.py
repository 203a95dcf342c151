"""Turns keyword arguments into the command line's options. Only libberth parses their values."""

import functools
import json
import keyword
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import _native

Command = Literal["submit", "sweep", "edit"]
Duration = float | str | timedelta
Moment = str | date | time | timedelta
Devices = int | str | Sequence[int | str]
Paths = str | os.PathLike[str] | list[str] | list[Path]

# A list gives these options once for each item, because an item may hold a comma.
_REPEATED = {"metric", "metrics_from"}


class LeaseOptions(TypedDict, total=False):
    """The resources to reserve. Each key is the option of `berth run` with that name."""

    gpus: int | float | Fraction | str | None
    gpu_mem: str | None
    devices: Devices | None
    peers: bool
    cpus: int | None
    host_mem: str | None
    no_bind: bool
    no_guard: bool
    name: str | None
    priority: int | None
    grace: Duration | None
    env: Mapping[str, str] | None


@functools.cache
def option_table(command: Command) -> dict[str, str | None]:
    """Map each keyword of a command to its placeholder in the help, or to None for a switch."""
    tables = json.loads(_native.take_text(_native.library().berth_private_options()))
    keywords = {name: name.replace("-", "_") for name in tables[command]}
    return {
        key + "_" * keyword.iskeyword(key): tables[command][name] for name, key in keywords.items()
    }


def unwrap_scalar(value: Any) -> Any:
    """Turn a NumPy boolean, or an array or tensor with no dimensions, into a Python value.

    NumPy's numbers stay as they are, because float32(0.1) would become 0.10000000149011612.
    """
    if getattr(value, "ndim", None) == 0 and not isinstance(value, numbers.Number):
        return value.item()
    return value


def spell_value(value: object) -> str:
    """Write a value as it is typed on the command line. A list has commas between its items."""
    value = unwrap_scalar(value)
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable):
        return ",".join(map(spell_value, value))
    if isinstance(value, numbers.Real) and not isinstance(value, bool | Fraction):
        return format(Decimal(str(value)), "f")  # libberth reads no exponent.
    return str(value)


def spell_duration(value: object) -> str:
    """Write a duration with its unit. A number means seconds."""
    value = value.total_seconds() if isinstance(value, timedelta) else unwrap_scalar(value)
    return spell_value(value) + "s" * isinstance(value, numbers.Real)


def spell_moment(value: object) -> str:
    """Write a date or a time in its ISO form. A timedelta counts from now."""
    return f"+{spell_duration(value)}" if isinstance(value, timedelta) else spell_value(value)


_SPELLERS: dict[str | None, Callable[[object], str]] = {
    "TIME": spell_duration,
    "WHEN": spell_moment,
}


def _spell(options: Mapping[str, object], known: Collection[str]) -> list[str]:
    spelled = []
    for key, given in options.items():
        if key not in known:
            raise TypeError(f"unknown option {key!r}; the options are {', '.join(sorted(known))}")
        name, value = key.rstrip("_").replace("_", "-"), unwrap_scalar(given)
        if value is True:
            spelled.append(name)
        elif isinstance(value, Mapping):
            spelled += (f"{name}={variable}={text}" for variable, text in value.items())
        elif key in _REPEATED and isinstance(value, list | tuple):
            spelled += (f"{name}={spell_value(item)}" for item in value)
        elif value is not None and value is not False:
            spell_one = _SPELLERS.get(option_table("sweep").get(key), spell_value)
            spelled.append(f"{name}={spell_one(value)}")
    return spelled


def spell(options: Mapping[str, object], allowed: type) -> list[str]:
    """Turn `gpu_mem="8G", hold=True` into `gpu-mem=8G` and `hold`. `allowed` is a TypedDict."""
    return _spell(options, allowed.__optional_keys__)  # type: ignore[attr-defined]


def spell_for(command: Command, options: Mapping[str, object]) -> list[str]:
    """Spell options as spell() does, and allow every one that libberth lists for the command."""
    return _spell(options, option_table(command))


def spell_changes(options: Mapping[str, object]) -> list[str]:
    """Spell the options of an edit, in which False drops a switch."""
    unset = options.get("unset")
    dropped = spell_value(unset).split(",") if unset else []
    dropped += (key for key, value in options.items() if unwrap_scalar(value) is False)
    names = (name if "=" in name else name.replace("_", "-") for name in dropped)
    return [*spell_for("edit", {**options, "unset": None}), *(f"unset={name}" for name in names)]
