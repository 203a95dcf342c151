"""Measures a sweep with --dask: its speed on four machines, and what it costs the head.

    pip install distributed
    BERTH_BUILD=build python bench/machines.py [--only speed|cost]

The machines are network namespaces on this host, with simulated GPUs and real Dask over TLS. Making
them needs root, `unshare`, `ip` and `openssl`.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import check_target, timed, until

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/engines"))

from lab import Lab

# Each case is a number of trials and the seconds that one takes. The first has the target.
SWEEPS = [(24, 10), (4, 10), (100, 0.2)]

# Each case is a number of machines and a number of running trials.
LOADS = [(4, 20), (4, 200), (20, 200)]
MEASURED_SECONDS = 30

# It prints three metrics a second, and starts no process to do so.
CHATTY = """exec 3<> <(:)
for ((step = 1; ; step++)); do
    echo "step=$step loss=0.$RANDOM acc=0.$RANDOM lr=0.{n}"; read -t 1 -u 3
done"""


@contextlib.contextmanager
def lab_of(machines):
    """Yield a lab with one GPU in each machine, and the options that send a sweep to it."""
    with tempfile.TemporaryDirectory(prefix="berth-bench-") as folder:
        lab, cert, key = Lab(Path(folder)), f"{folder}/lab.pem", f"{folder}/lab.key"
        try:
            request = "openssl req -x509 -newkey rsa:3072 -nodes -subj /CN=lab"
            lab.head.run(*request.split(), "-keyout", key, "-out", cert)
            tls = "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key
            lab.address = lab.address.replace("tcp:", "tls:")
            lab.start_scheduler("--protocol", "tls", *tls)
            for number in range(machines):
                lab.offer(lab.add_host(f"gpu{number}"), flags=tls)
            yield lab, ("--dask", lab.address, *tls)
        finally:
            lab.close()


def sweep_seconds(machines, trials, seconds):
    """This is the whole command, which includes starting Python twice."""
    with lab_of(machines) as (lab, options):
        command = "sh", "-c", f"puppet alloc=1G; sleep {seconds}; echo loss={{n}}"
        sweep = lab.head.start("berth", "sweep", *options, f"n=range:{trials}", "--", *command)
        elapsed = timed(sweep.communicate)
        assert lab.head.states(1) == ["done"] * trials
        return elapsed


def measure_speed():
    for trials, seconds in SWEEPS:
        one, four = (sweep_seconds(machines, trials, seconds) for machines in (1, 4))
        print(
            f"{trials} trials of {seconds} s: {one:.1f} s on one machine and {four:.1f} s on four, "
            f"which is {one / four:.2f} times as fast"
        )
        if (trials, seconds) == SWEEPS[0]:
            check_target("four machines against one (simulated)", one / four, least=3.6)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def measure_cost(machines, trials):
    with lab_of(machines) as (lab, options):
        head, share = lab.head, f"1/{trials // machines}"
        head.sweep(*options, "--gpus", share, f"n=range:{trials}", "--", "bash", "-c", CHATTY)
        until(lambda: head.json("show", 1)["counts"]["running"] == trials, "every trial to start")
        pids = {"daemon": head.daemon_pid(), "relay": head.relays()[0], "Dask": lab.scheduler.pid}
        processes = {name: psutil.Process(pid) for name, pid in pids.items()}
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        time.sleep(MEASURED_SECONDS)
        costs = {
            name: ((cpu_seconds(it) - before[name]) / MEASURED_SECONDS, it.memory_info().rss)
            for name, it in processes.items()
        }
        assert all(job["metric_stats"]["loss"]["count"] > 1 for job in head.jobs(1))
    print(f"{trials} running trials on {machines} machines (simulated):")
    for name, (cores, memory) in costs.items():
        print(f"  {name:<8} {100 * cores:5.1f}% of a core {memory / 1e6:6.1f} MB")
    cores, memory = map(sum, zip(costs["daemon"], costs["relay"], strict=True))
    print(f"  berth, per trial: {100 * cores / trials:.3f}% and {memory / trials / 1e6:.2f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=["speed", "cost"])
    only = parser.parse_args().only
    if only != "cost":
        measure_speed()
    for machines, trials in LOADS if only != "speed" else ():
        measure_cost(machines, trials)


if __name__ == "__main__":
    main()
