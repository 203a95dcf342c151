"""Helpers for the benchmarks: a private berth, interleaved medians, and checks against targets."""

import contextlib
import os
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from rig import BERTH, BUILD, REPO, Rig, until

__all__ = [
    "BERTH",
    "BUILD",
    "REPO",
    "check_target",
    "cpu_seconds",
    "isolate_network",
    "medians",
    "private_berth",
    "timed",
    "until",
]


@contextlib.contextmanager
def private_berth(simulate="4x24G"):
    with tempfile.TemporaryDirectory(prefix="berth-bench-") as folder:
        rig = Rig(folder, simulate)
        try:
            yield rig
        finally:
            rig.close()


def isolate_network():
    """Start this program again with only loopback, so that Dask and Ray can contact nothing."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        then = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvp("unshare", unshare + then)


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def cpu_seconds(*pids):
    """These are the clocks that clock_getcpuclockid() gives on Linux."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def medians(cases, rounds):
    """Run each case in turn, `rounds` times over, so that drift affects them all equally."""
    results = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            results[name].append(case())
    return {name: statistics.median(values) for name, values in results.items()}


def check_target(name, value, *, least=None, most=None, unit="x"):
    met = (least is None or value >= least) and (most is None or value <= most)
    target = f">= {least}" if most is None else f"<= {most}"
    print(f"  {name:<58} {value:8.3f} {unit:<2} {target:>8}  {'met' if met else 'MISSED'}")
