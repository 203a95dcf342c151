"""Type hints for Client's options. scripts/write-option-types generates this file."""

import os
from collections.abc import Mapping, Sequence

from ._options import Duration, LeaseOptions, Moment, Paths


class JobOptions(LeaseOptions, total=False):
    """The options of `berth submit`."""

    preemptible: bool
    start_at: Moment | None
    after: str | Sequence[str] | None
    after_any: str | Sequence[str] | None
    after_each: str | None
    timeout: Duration | None
    idle_timeout: Duration | None
    retries: int | None
    max_parallel: int | None
    metric: Mapping[str, str] | list[str] | str | None
    metrics_from: Paths | None
    step: str | None
    stop_early: str | None
    rungs: str | None
    on_end: str | None
    on_end_timeout: Duration | None
    hold: bool
    snapshot: bool
    shard: str | None
    dask: str | None
    tls_ca_file: str | os.PathLike[str] | None
    tls_cert: str | os.PathLike[str] | None
    tls_key: str | os.PathLike[str] | None


class SweepOptions(JobOptions, total=False):
    """The options of `berth sweep`."""

    max_trials: int | None
    sample_seed: int | None
    pass_: str | None
    skip_done: bool
    optimize: str | None
    rank_by: str | None
    target: float | str | None
    mean_over: str | Sequence[str] | None
    learn_from: str | Sequence[str] | None


class EditOptions(LeaseOptions, total=False):
    """The options of `berth edit`."""

    preemptible: bool
    start_at: Moment | None
    timeout: Duration | None
    idle_timeout: Duration | None
    retries: int | None
    max_parallel: int | None
    metric: Mapping[str, str] | list[str] | str | None
    metrics_from: Paths | None
    on_end: str | None
    on_end_timeout: Duration | None
    max_trials: int | None
    unset: str | Sequence[str] | None
