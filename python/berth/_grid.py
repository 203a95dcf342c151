"""Turns a dict of sweep parameters into the grid that libberth takes.

The values are data. They reach libberth as JSON strings, so nothing parses them.
"""

import enum
import json
import numbers
import os
from collections.abc import Iterable, Mapping, Set
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ._errors import Refused
from ._native import json_text
from ._options import unwrap_scalar

_TEXT = (str, bytes, os.PathLike)


def _unwrap(value: object) -> Any:
    value = unwrap_scalar(value.value if isinstance(value, enum.Enum) else value)
    return value.isoformat() if isinstance(value, date) else value


def _ordered(values: Iterable[Any]) -> list[Any]:
    """List the values. A set is sorted, because its order changes between runs."""
    if not isinstance(values, Set):
        return list(values)
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=repr)


def _to_json(value: object) -> object:
    """Convert what json.dumps() cannot write itself."""
    value = _unwrap(value)
    if isinstance(value, _TEXT):
        return os.fsdecode(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real | Decimal):
        return float(value if isinstance(value, Fraction) else str(value))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return _ordered(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be an argument; give its text")


def _argument(value: object) -> str | None:
    """Return the text that a trial gets. None leaves the parameter out."""
    if value is None:
        return None
    if isinstance(value, _TEXT):
        return json_text(value)
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool | Fraction):
        return str(value)
    return json_text(json.dumps(value, default=_to_json, ensure_ascii=False, separators=(",", ":")))


def _axis(given: object) -> str | list[str | None]:
    """Return the literal values of one parameter, or a formula that stands for them."""
    given = _unwrap(given)
    if isinstance(given, range) and given:
        return f"range:{given[0]}:{given[-1]}:{given.step}"
    if isinstance(given, Mapping):
        raise TypeError("its values go in a list; to pass the dict as one value, write [{...}]")
    if isinstance(given, _TEXT) or not isinstance(given, Iterable):
        values = [given]
    else:
        values = list(map(_unwrap, _ordered(given)))
    if not values:
        raise Refused("it has no values, so no trial would run; give it at least one")
    if not all(isinstance(value, bool) for value in values):
        return list(map(_argument, values))
    if len(set(values)) < len(values):
        raise Refused("it repeats a boolean; to repeat trials, add a parameter such as a seed")
    return "switch:" + ":".join("on" if value else "off" for value in values)


def refuse_formulas(params: Mapping[str, object]) -> None:
    """Catch a search's range in a dict, where it would be one fixed text."""
    for name, value in params.items():
        if isinstance(value, str) and value.startswith(("uniform:", "loguniform:")):
            raise Refused(
                f"parameter {name!r}: text in a dict is never a formula; "
                f"give the parameters as a list of words, such as ['{name}={value}']"
            )


def make_grid(params: Mapping[str, object]) -> dict[str, object]:
    """Map each name to a list of literal values or to a formula."""
    grid: dict[str, object] = {}
    for name, values in params.items():
        if not isinstance(name, str):
            raise TypeError(f"a parameter's name must be a string, not {name!r}")
        try:
            grid[json_text(name)] = _axis(values)
        except (TypeError, Refused) as error:
            raise type(error)(f"parameter {name!r}: {error}") from None
    return grid
