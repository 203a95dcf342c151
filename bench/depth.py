"""Measures the daemon with a million waiting trials, and with 100,000 single submissions."""

import importlib.util
import os
import pty
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import (
    BERTH,
    BUILD,
    check_target,
    isolate_network,
    medians,
    private_berth,
    timed,
    until,
)

TRIALS, SINGLES, DASK_TASKS = 1_000_000, 100_000, 100_000
SPAWN = BUILD / "bench/bench_spawn"
IDLE_SECONDS = 5

# Dask is given a tenth of the work, and its time is multiplied by ten, which favours Dask.
DASK = f"""
import time
from distributed import Client, LocalCluster
with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
    with Client(cluster) as client:
        start = time.perf_counter()
        futures = client.map(abs, range({DASK_TASKS}))
        while len(cluster.scheduler.tasks) < {DASK_TASKS}:
            time.sleep(0.01)
        print(time.perf_counter() - start)
"""


def status(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def per_call(berth, calls, *args):
    return float(berth.run(SPAWN, calls, BERTH, *args).stdout)


def idle():
    with private_berth() as berth:
        berth("sweep", "n=range:1:8", "--", "true")
        daemon = berth.daemon_pid()
        until(lambda: berth.processes() == [daemon], "the helpers to leave")
        before = status(daemon, "voluntary_ctxt_switches")
        time.sleep(IDLE_SECONDS)
        wakeups = status(daemon, "voluntary_ctxt_switches") - before
        check_target("an idle daemon's memory", status(daemon, "VmRSS") / 1024, most=10, unit="MB")
        check_target(f"its wake-ups in {IDLE_SECONDS} s", wakeups, most=0, unit="")


def prepare(berth, trials):
    """Queue a sweep behind a job on the only GPU, and return how long queueing it took."""
    berth.submit("--", *berth.gate())
    return timed(lambda: berth.sweep(f"n=range:1:{trials}", "--", "true"))


def first_frame(berth):
    """Return how long `top` takes to start and draw the queue."""
    ours, theirs = pty.openpty()
    start = time.perf_counter()
    top = berth.start(BERTH, "top", stdin=theirs, stdout=theirs, env={"TERM": "xterm"})
    screen = b""
    while b"queued" not in screen:
        screen += os.read(ours, 65536)
    seconds = time.perf_counter() - start
    os.write(ours, b"q")
    top.wait()
    os.close(ours)
    os.close(theirs)
    return seconds


def operations(berth):
    batch = f"{BERTH} wait $({BERTH} sweep --detach --gpus 0 n=range:1:500 -- /bin/true)"
    return {
        "ls": lambda: per_call(berth, 100, "ls"),
        "why": lambda: per_call(berth, 100, "why", "2"),
        "top": lambda: statistics.median(first_frame(berth) for _ in range(20)),
        "the start rate": lambda: timed(lambda: berth.run("sh", "-c", batch)),
        "submit": lambda: per_call(berth, 100, "submit", "--hold", "true"),
    }


def restart(berth):
    berth("daemon", "stop")
    return timed(lambda: berth("daemon", "start"))


def million():
    with private_berth("24G") as deep, private_berth("24G") as shallow:
        queueing = prepare(deep, TRIALS)
        prepare(shallow, 100)
        restarts = medians({"deep": lambda: restart(deep), "shallow": lambda: restart(shallow)}, 15)
        ours, theirs = operations(deep), operations(shallow)
        for name in ours:
            times = medians({"deep": ours[name], "shallow": theirs[name]}, 7)
            check_target(
                f"{name}, a million waiting over 100", times["deep"] / times["shallow"], most=1.2
            )
        memory = status(deep.daemon_pid(), "VmHWM") / 1024
    print(f"  queueing {TRIALS} trials: {1e3 * queueing:.1f} ms")
    for name, seconds in restarts.items():
        print(f"  a restart with a {name} queue: {1e3 * seconds:.1f} ms")
    check_target("the daemon's peak memory with those waiting", memory, most=100, unit="MB")
    check_target("a restart, over queueing them", restarts["deep"] / queueing, most=1)
    if importlib.util.find_spec("distributed"):
        done = subprocess.run([sys.executable, "-c", DASK], capture_output=True, check=True)
        dask = float(done.stdout) * TRIALS / DASK_TASKS
        check_target(
            f"queueing them, times as fast as Dask ({dask:.0f} s)", dask / queueing, least=20
        )


def singles():
    """Alternate the last submissions with a new daemon's first, since the host's speed drifts."""
    with private_berth("24G") as deep, private_berth("24G") as new:
        for berth in (deep, new):
            berth.submit("--", *berth.gate())
        for _ in range(50):
            per_call(deep, SINGLES // 50, "submit", "true")
        cases = {
            "last": lambda: per_call(deep, 50, "submit", "true"),
            "first": lambda: per_call(new, 50, "submit", "true"),
        }
        times = medians(cases, 31)
        memory = status(deep.daemon_pid(), "VmHWM") / 1024
        seconds = restart(deep)
    print(f"  after {SINGLES} single submissions: {memory:.0f} MB, and {seconds:.2f} s to restart")
    check_target("the last submissions, over the first", times["last"] / times["first"], most=1.1)


if __name__ == "__main__":
    isolate_network()
    print("A deep queue (simulated GPU)")
    idle()
    million()
    singles()
