"""Times `auto` against a GPU a trial where utilisation misleads, through the real daemon and guard.

Each sweep has 16 trials of 2.5 s on two simulated GPUs, with 10% noise. In the first kind the
trials look busy, but a pair runs 1.7 times as fast as one. In the second they look idle, but
sharing halves their combined speed. A second `auto` sweep then starts from what the first learned.
"""

from concurrent.futures import ThreadPoolExecutor

from harness import check_target, private_berth

TRIALS = 16
TRIAL = ["trial", "--mib=3000", "--seconds=2.5"]

# A pair's combined speed is 1 / (sharing * load).
KINDS = {"a pair gains 1.7": (100, 0.588, 1.35), "sharing halves": (12, 16.7, 0.85)}
SIGNALS = {"steps": ["--steps"], "launches": [], "no signal": ["--unseen"]}


def run_sweep(berth, options, flags):
    """Return the sweep's seconds, its restarts, and the last line that it printed."""
    done = berth("sweep", *options, f"seed=range:{TRIALS}", "--", *TRIAL, *flags)
    jobs = berth.jobs()[-TRIALS:]
    attempts = [attempt for job in jobs for attempt in job["history"]]
    seconds = max(a["ended"] for a in attempts) - min(a["started"] for a in attempts)
    return seconds, sum(job["restarts"] for job in jobs), done.stderr.splitlines()[-1]


def measure(sharing, flags, options, sweeps):
    with private_berth(f"2x24G,sharing={sharing},noise=10") as berth:
        return [run_sweep(berth, options, flags) for _ in range(sweeps)]


def main():
    print("Sweeps whose utilisation misleads (simulated GPUs)")
    for kind, (load, sharing, target) in KINDS.items():
        busy = f"--busy={load}"
        # The trials mostly sleep, so the sweeps can run side by side.
        with ThreadPoolExecutor(1 + len(SIGNALS)) as pool:
            whole = pool.submit(measure, sharing, [busy], [], 1)
            autos = {
                signal: pool.submit(measure, sharing, [busy, *flags], ["--gpu-mem", "auto"], 2)
                for signal, flags in SIGNALS.items()
            }
        baseline = whole.result()[0][0]
        print(f"  {kind}: a GPU a trial takes {baseline:.2f} s")
        for signal, sweeps in autos.items():
            for number, (seconds, restarts, line) in enumerate(sweeps.result(), 1):
                print(
                    f"    {signal:<10} sweep {number} {baseline / seconds:5.2f}x,"
                    f" {restarts} restarted; {line}"
                )
        for signal in ("steps", "launches"):
            first = autos[signal].result()[0][0]
            check_target(f"{kind}, by {signal}: speed-up", baseline / first, least=target)


if __name__ == "__main__":
    main()
