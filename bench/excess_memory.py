"""Times `auto` sweeps whose trials briefly hold extra GPU memory, against sweeps of plain trials.

Each sweep has twelve trials of 2 GiB and 2 s, on simulated GPUs of 24 GiB, and starts with no
history. A search holds four fifths of the free memory for 0.1 s, as cudnn.benchmark does. A spike
holds 14 GiB for 0.1 s, and fails without it. A sweep's time depends on whether its last trials
start together with the others, so each sweep runs three times and the fastest counts.
"""

from harness import check_target, private_berth

TRIALS = 12
KINDS = {
    "search at the first allocation": "--search=1",
    "search once it has its memory": "--search=4",
    "search after it was packed": "--search=5",
    "spike": "--spike=14336",
}


def measure(machine, flags):
    with private_berth(machine) as berth:
        trial = ["trial", "--mib=2048", *flags.split()]
        berth("sweep", "--gpu-mem", "auto", f"seed=range:1:{TRIALS}", "--", *trial)
        jobs = berth.jobs()
    attempts = [attempt for job in jobs for attempt in job["history"]]
    seconds = max(a["ended"] for a in attempts) - min(a["started"] for a in attempts)
    restarts = len(attempts) - len(jobs)
    print(
        f"  {machine:<6} {flags or 'plain':<14} {seconds:5.2f} s, {restarts} restarts", flush=True
    )
    return seconds


def main():
    print("Trials that briefly hold extra memory (simulated GPUs)")
    for machine in ("1x24G", "4x24G"):
        cases = ["", *KINDS.values()]
        rounds = [{flags: measure(machine, flags) for flags in cases} for _ in range(3)]
        fastest = {flags: min(times[flags] for times in rounds) for flags in cases}
        for name, flags in KINDS.items():
            ratio = fastest[flags] / fastest[""]
            if "search" in name:
                check_target(f"{machine}, {name}: over plain", ratio, most=1.3)
            else:
                print(f"  {machine}, {name}: {ratio:.3f} times as long as plain")


if __name__ == "__main__":
    main()
