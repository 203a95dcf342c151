"""Times the reference sweep with a whole GPU for each trial, with exact shares, and with `auto`.

The sweep has 64 trials of 2 s, in shuffled order, on four simulated GPUs of 24 GiB. Of those, 52
need 1,500 to 5,000 MiB, 8 need 7,000 or 9,000 MiB, and 4 need 14,000 MiB. Each trial prepares for
0.2 s, allocates its memory over 0.4 s, and keeps the GPU 12% busy.
"""

import argparse
import random

from chart import draw
from harness import check_target, private_berth

MODELS = [5000, 1500, 14000, 3500, 9000, 2500, 7000]
SIZES = [1500, 2500, 3500, 5000] * 13 + [7000, 9000] * 4 + [14000] * 4
TRIAL_SECONDS = 2


def queue_sweep(berth, sizes, options, flags, follows):
    """Each trial looks up its size by its model or its number, so berth never sees a size."""
    key, table = ("model", MODELS) if follows else ("seed", sizes)
    rows = [f"{seed},{MODELS.index(mib) if follows else 0}" for seed, mib in enumerate(sizes)]
    (berth.cwd / "trials.csv").write_text("\n".join(["seed,model", *rows]) + "\n")
    script = f"shift {{{key}}}; exec trial --mib=$1 {flags}"
    berth.sweep(*options, "@trials.csv", "--", "sh", "-c", script, "sh", *table)


def measure(sizes, mode, flags="", follows=True):
    with private_berth() as berth:
        berth("pause")
        if mode == "exact":
            for mib in sizes:
                berth.submit("--gpu-mem", f"{mib}M", "--", "trial", f"--mib={mib}", *flags.split())
        else:
            queue_sweep(berth, sizes, ["--gpu-mem", "auto"] * (mode == "auto"), flags, follows)
        berth("resume")
        berth("wait", "--all", code=None)
        jobs = berth.jobs()
    attempts = [attempt for job in jobs for attempt in job["history"]]

    def seconds(outcome):
        return sum(a["ended"] - a["started"] for a in attempts if a["outcome"] == outcome)

    result = {
        "done": sum(job["state"] == "done" for job in jobs),
        "time": max(a["ended"] for a in attempts) - min(a["started"] for a in attempts),
        "lost": 100 * seconds("restarted") / max(seconds("done"), 1e-9),
        "refused": sum(a["card_refusals"] for a in attempts),
    }
    name = f"{mode} {flags} {'' if follows else '(size follows no parameter)'}"
    print(
        f"  {' '.join(name.split()):<48} {result['done']}/{len(sizes)} in {result['time']:5.2f} s,"
        f" {result['lost']:.1f}% restarted, {result['refused']} refused by the GPU",
        flush=True,
    )
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the order of the trials")
    sizes = random.Random(parser.parse_args().seed).sample(SIZES, len(SIZES))

    print("The reference sweep (simulated GPUs)")
    whole, exact = measure(sizes, "whole"), measure(sizes, "exact")
    autos = {
        (flags, follows): measure(sizes, "auto", flags, follows)
        for flags in ("", "--greedy")
        for follows in (True, False)
    }
    busy = [measure(sizes[:24], mode, "--busy=100") for mode in ("whole", "auto")]

    bars = {
        "a GPU a trial": whole,
        "berth auto, size follows a parameter": autos["", True],
        "berth auto, size follows none": autos["", False],
        "berth auto, greedy trials": autos["--greedy", True],
        "told every exact size": exact,
    }
    draw("sweep", "64 trials on four simulated GPUs", {k: run["time"] for k, run in bars.items()})
    check_target(
        "a GPU a trial, over 16 trial lengths", whole["time"] / 16 / TRIAL_SECONDS, most=1.02
    )
    for (flags, follows), auto in autos.items():
        name = f"auto, {'greedy' if flags else 'plain'}, {'by a' if follows else 'by no'} parameter"
        check_target(
            f"{name}: speed-up", whole["time"] / auto["time"], least=2.9 if follows else 2.6
        )
        check_target(f"{name}: over exact sizes", auto["time"] / exact["time"], most=1.15)
    check_target(
        "auto: most restarted time", max(a["lost"] for a in autos.values()), most=5, unit="%"
    )
    check_target(
        "auto, 100% busy: over a GPU a trial", busy[1]["time"] / busy[0]["time"], most=1.01
    )
    runs = [whole, exact, *autos.values()]
    check_target("fewest trials finished", min(run["done"] for run in runs), least=64, unit="")
    check_target(
        "allocations refused by a GPU", sum(run["refused"] for run in runs), most=0, unit=""
    )


if __name__ == "__main__":
    main()
