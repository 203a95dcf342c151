"""Compares berth's overhead for each job with xargs, task-spooler and GNU parallel, on 2 cores."""

import itertools
import os
import shutil
import statistics
import struct
import subprocess

from chart import draw
from harness import BERTH, BUILD, check_target, medians, private_berth, timed

JOBS, CALLS, ROUNDS = 2000, 300, 7
SPAWN, STAMP = BUILD / "bench/bench_spawn", BUILD / "bench/bench_stamp"


def shell(berth, script):
    return timed(lambda: berth.run("sh", "-c", script, stdout=subprocess.DEVNULL))


def batch(berth):
    """Time a batch of commands, from its submission until all have ended."""
    sweep = f"{BERTH} wait $({BERTH} sweep --detach %s n=range:1:{JOBS} -- /bin/true)"
    # task-spooler's queue holds under a thousand jobs, and further submissions wait for room.
    task_spooler = f"tsp -S 2; {SPAWN} {JOBS} /usr/bin/tsp /bin/true; tsp -w; tsp -C"
    cases = {
        "xargs": f"seq {JOBS} | xargs -P2 -n1 /bin/true",
        "berth, CPU jobs": sweep % "--gpus 0",
        "berth, GPU jobs": sweep % "--gpus 1",
        "task-spooler": task_spooler,
    }
    times = medians({n: lambda s=s: shell(berth, s) for n, s in cases.items()}, ROUNDS)
    if shutil.which("parallel"):
        times["GNU parallel"] = shell(berth, f"seq {JOBS} | parallel --will-cite -j2 /bin/true")
    for name, seconds in times.items():
        print(f"  {JOBS} commands, {name:<18} {seconds:7.3f} s  {seconds / times['xargs']:5.2f} x")
    draw("commands", f"{JOBS:,} commands that do nothing, in two slots", times)
    for kind in ("CPU", "GPU"):
        ratio = times[f"berth, {kind} jobs"] / times["xargs"]
        check_target(f"a batch of {kind} jobs, over xargs", ratio, most=1.5)


def gap(berth):
    """Time the gap between consecutive jobs' starts, with a full queue and one job at a time."""

    def between_starts(script):
        stamps = berth.cwd / "stamps"
        stamps.unlink(missing_ok=True)
        shell(berth, f"export STAMPS={stamps}; {script}")
        times = [time for (time,) in struct.iter_unpack("d", stamps.read_bytes())]
        assert len(times) == CALLS
        return statistics.median(b - a for a, b in itertools.pairwise(times))

    one_slot = "--gpus 0 --max-parallel 1"
    blocked = "tsp -S 1; tsp puppet await=go"
    cases = {
        "a bare loop": f"{SPAWN} {CALLS} {STAMP}",
        "berth": f"{BERTH} wait $({BERTH} sweep --detach {one_slot} n=range:1:{CALLS} -- {STAMP})",
        "task-spooler": f"{blocked}; {SPAWN} {CALLS} /usr/bin/tsp {STAMP}; touch go; tsp -w; "
        "tsp -C; rm go",
    }
    times = medians({n: lambda s=s: between_starts(s) for n, s in cases.items()}, ROUNDS)
    report("from one job to the next", times)
    check_target("job to job, over task-spooler", times["berth"] / times["task-spooler"], most=1)
    print(f"  job to job, over the bare loop: {times['berth'] / times['a bare loop']:.2f} x")


def per_call(berth, command):
    return float(berth.run(SPAWN, CALLS, *command.split()).stdout)


def submit(berth):
    def task_spooler():
        shell(berth, "tsp -S 1; tsp puppet await=go")
        seconds = per_call(berth, "/usr/bin/tsp /bin/true")
        shell(berth, "touch go; tsp -w; tsp -C; rm go")
        return seconds

    berth("pause")
    cases = {
        "berth": lambda: per_call(berth, f"{BERTH} submit /bin/true"),
        "task-spooler": task_spooler,
    }
    times = medians(cases, ROUNDS)
    berth("cancel", "--all")
    berth("resume")
    report("one submission", times)
    check_target("submit, over task-spooler", times["berth"] / times["task-spooler"], most=2)


def run(berth):
    cases = {
        "berth": lambda: per_call(berth, f"{BERTH} run /bin/true"),
        "task-spooler": lambda: per_call(berth, "/usr/bin/tsp -f /bin/true"),
    }
    times = medians(cases, ROUNDS)
    report("run and wait", times)
    check_target("run, over tsp -f", times["berth"] / times["task-spooler"], most=2)


def report(name, times):
    print(f"  {name}: " + ", ".join(f"{who} {1e3 * s:.3f} ms" for who, s in times.items()))


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("Commands (GPU jobs on two simulated GPUs; medians of interleaved rounds)")
    for case in (batch, gap, submit, run):
        with private_berth("2x24G") as berth:
            berth.env |= {"LC_ALL": "C", "TMPDIR": str(berth.cwd)}
            berth.env["TS_SOCKET"] = str(berth.runtime / "spooler")
            berth("gpus")
            case(berth)


if __name__ == "__main__":
    main()
