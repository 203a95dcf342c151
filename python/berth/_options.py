"""Keyword arguments as the command line's options. libberth alone reads their values."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TypedDict


class LeaseOptions(TypedDict, total=False):
    """What to reserve. Each is the option of `berth run` with that name."""

    gpus: int | float | Fraction | str | None
    gpu_mem: str | None
    devices: int | str | Sequence[int | str] | None
    peers: bool
    cpus: int | None
    host_mem: str | None
    no_bind: bool
    no_guard: bool
    name: str | None
    priority: int | None
    grace: float | str | None
    env: Mapping[str, str] | None


class JobOptions(LeaseOptions, total=False):
    """The options of `berth submit`."""

    after: str | Sequence[str] | None
    timeout: float | str | None
    retries: int | None
    hold: bool
    step: str | None
    snapshot: bool


class SweepOptions(JobOptions, total=False):
    """The options of `berth sweep`."""

    max_parallel: int | None
    max_trials: int | None
    sample_seed: int | None
    pass_: str | None
    skip_done: bool
    stop_early: str | None


_IN_SECONDS = ("timeout", "grace")


def _spell(name: str, value: object) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ",".join(map(str, value))
    if not isinstance(value, int | float):
        return str(value)
    digits = format(Decimal(str(value)), "f")  # never with an exponent
    return digits + "s" if name in _IN_SECONDS else digits


def spell(options: Mapping[str, object], allowed: type) -> list[str]:
    """Turn `gpu_mem="8G", hold=True` into `gpu-mem=8G` and `hold`."""
    known = allowed.__optional_keys__  # type: ignore[attr-defined]
    spelled = []
    for key, value in options.items():
        if key not in known:
            raise TypeError(f"unknown option {key!r}; the options are {', '.join(sorted(known))}")
        name = key.rstrip("_").replace("_", "-")
        if value is True:
            spelled.append(name)
        elif isinstance(value, Mapping):
            spelled += (f"{name}={variable}={text}" for variable, text in value.items())
        elif value is not None and value is not False:
            spelled.append(f"{name}={_spell(name, value)}")
    return spelled
