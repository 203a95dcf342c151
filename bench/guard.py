#!/usr/bin/env python3
"""Measures the time that the guard adds to an allocation, a process's start and a kernel launch.

It uses the simulated driver, and needs a build with -DBERTH_TESTS=ON in $BERTH_BUILD or build/.
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import check_target

BUILD = Path(os.environ.get("BERTH_BUILD", Path(__file__).parents[1] / "build")).resolve()
PROGRAMS = BUILD / "tests/programs"
STARTS = 500


def time_start(command: list[str], env: dict[str, str]) -> float:
    begin = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, env), 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return (time.perf_counter() - begin) * 1e6


def compare_starts(command: list[str], *envs: dict[str, str]) -> list[float]:
    """Alternate between the environments, so that a busy machine slows them equally."""
    turns = [[time_start(command, env) for env in envs] for _ in range(STARTS)]
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def show(name: str, unit: str, bare: float, guarded: float) -> None:
    print(f"{name:40}{bare:10.0f}{guarded:10.0f}{round(guarded - bare):+10d} {unit}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ledger = f"{folder}/ledger"
        bare = {
            "BERTH_SIMULATE": "24G",
            "BERTH_SIM_DIR": folder,
            "LD_LIBRARY_PATH": str(BUILD / "lib/berth/sim"),
        }
        guarded = bare | {
            "LD_PRELOAD": str(BUILD / "lib/berth/libberth-guard.so"),
            "BERTH_LEDGER": ledger,
        }
        print(
            f"{'Medians, on the simulated driver':40}{'unguarded':>10}{'guarded':>10}{'added':>10}"
        )
        added = {}
        for mode in ("count", "fixed", "elastic"):
            terms = ["", mode, "8G", "0", "23G"]
            subprocess.run([PROGRAMS / "ledger_tool", ledger, "create", *terms], check=True)
            output = subprocess.check_output([PROGRAMS / "guard_calls"], env=guarded, text=True)
            for name, without, within in map(str.split, output.splitlines()):
                show(f"{name}, {mode} lease", "ns", float(without), float(within))
                added[name, mode] = float(within) - float(without)
        show("start /bin/true", "us", *compare_starts(["/bin/true"], bare, guarded))
        first_use = [str(PROGRAMS / "puppet"), "alloc=1G"]
        show("start, make a context and allocate", "us", *compare_starts(first_use, bare, guarded))
    counting = added["cuLaunchKernel", "elastic"]
    check_target("added to a launch in an elastic lease", counting, most=10, unit="ns")


if __name__ == "__main__":
    main()
