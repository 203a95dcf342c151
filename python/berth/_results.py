"""The questions that Client.results() and Client.report() put to libberth, and their groups."""

import dataclasses
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypedDict, cast

from ._errors import Refused
from ._grid import make_grid
from ._native import call, encode_list, json_text, take_text
from ._options import unwrap_scalar

Flaw = Literal["unfinished", "missing", "cancelled", "failed", "diverged"]
Names = str | Iterable[str]


class Query(TypedDict, total=False):
    """Each key is the option of `berth results` with that name."""

    min: str | None
    max: str | None
    last: bool
    where: Mapping[str, object] | None


@dataclasses.dataclass(frozen=True)
class Group:
    """The trials of one setting, as `berth results --mean-over --json` gives them.

    `metrics` and `std` are the means and sample standard deviations over the `count` trials that
    are sound. `flaw` is None only if all the trials are sound and have finished.
    """

    params: dict[str, str]
    ids: list[str]
    count: int
    metrics: dict[str, float]
    std: dict[str, float]
    flaw: Flaw | None


def call_for_rows(name: str, *arguments: object) -> Iterator[dict[str, Any]]:
    """Make a call that returns a compact array, and parse one element at a time to save memory."""
    text, decoder = take_text(call(name, *arguments)), json.JSONDecoder()
    start = 1
    while start < len(text) - 1:
        row, end = decoder.raw_decode(text, start)
        start = end + 1
        yield row


def with_nan(values: Mapping[str, float | None]) -> dict[str, float]:
    """JSON has no NaN or infinity, so they arrive as null."""
    return {name: math.nan if value is None else value for name, value in values.items()}


def _listed(values: Any) -> list[Any]:
    values = unwrap_scalar(values)
    single = isinstance(values, str | bytes | os.PathLike) or not isinstance(values, Iterable)
    return [values] if single else list(map(unwrap_scalar, values))


def _conditions(name: str, given: object) -> list[str]:
    if not (values := _listed(given)):
        raise Refused(f"where gives no value for {name!r}; give it at least one")
    # The None keeps booleans from becoming a switch, so that each value is spelled as in a sweep.
    texts = cast(list[str | None], make_grid({name: [*values, None]})[json_text(name)])[:-1]
    texts += ("on" if value else "off" for value in values if isinstance(value, bool))
    return [f"where={name}={text or ''}" for text in texts]


def arguments_for(
    ids: Names, mean_over: Names | None, query: Query, top: int | None = None
) -> tuple[object, object]:
    """Return the ids and the options of berth_results_with()."""
    if unknown := query.keys() - Query.__optional_keys__:
        raise TypeError(f"unknown option {min(unknown)!r}; give min, max, last, where or mean_over")
    lowest, highest = query.get("min"), query.get("max")
    if lowest and highest:
        raise Refused("min and max each rank the trials; give only one")
    options = [] if top is None else [f"top={top}"]
    if metric := lowest or highest:
        options.append(f"{'min' if lowest else 'max'}={os.fsdecode(metric)}")
        options += ["last"] * bool(query.get("last"))
    if mean_over is not None:
        if not (names := _listed(mean_over)):
            raise Refused("mean_over names no parameter; give at least one, or None")
        options += (f"mean-over={name}" for name in names)
    for name, values in (query.get("where") or {}).items():
        options += _conditions(name, values)
    return encode_list(_listed(ids)), encode_list(options)
