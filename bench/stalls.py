"""Runs each command at a large size and at ten times that, while another client times its waits.

No cost may grow faster than the work, and no wait may pass 100 ms. A cost is the CPU time of the
client or of the daemon, or the client's peak memory. Most commands have ten times the work at the
larger size. Those marked with = have the same work, as `show` has however long the queue is.

`busy` is the most CPU time that the daemon spent during one wait. Unlike the wait itself, it leaves
out the disk and whatever else the machine is doing.
"""

import argparse
import sys

from harness import BERTH, REPO, check_target, private_berth, until
from meter import Meter

FACTOR, LONGEST_WAIT = 10, 0.1

# Caches and noise move a cost by up to this factor, and hide any cost below these floors.
SLACK = 1.5
FLOORS = {"client": 0.02, "daemon": 0.02, "peak_kb": 8192}
ALL, MEMORY = tuple(FLOORS), ("peak_kb",)

PYTHON = {"PYTHONPATH": f"{REPO}/python"}
SCENES = {}


def scene(size):
    """Register a function that sets up a queue of a given size, and measures commands on it."""

    def register(function):
        SCENES[function.__name__.replace("_", "-")] = function, size
        return function

    return register


def write(berth, name, lines):
    (berth.cwd / name).write_text("".join(f"{line}\n" for line in lines))


def write_log(berth, steps, metrics=2):
    def line(step):
        return f"step: {step} " + " ".join(f"m{m}: {1 / (step + m):.6f}" for m in range(metrics))

    write(berth, "log", map(line, range(1, steps + 1)))
    return "--", "sh", "-c", "exec cat log", "sh"


def occupy_gpus(berth):
    berth.start_job("--gpus", "4")


def submit_each(berth, count, options):
    """Submit single jobs from a shell, in which $i counts from 1."""
    loop = f"for i in $(seq {count}); do {BERTH} submit {options} >/dev/null || exit; done"
    shell = berth.start("sh", "-c", loop)
    _, notices = shell.communicate()
    assert shell.returncode == 0, notices[-1000:]


def look_around(berth, run, job):
    """None of these has more to show when a batch is larger."""
    for command in ("ls", f"show {job}", f"why {job}", "gpus", "pause", "resume"):
        run(command, flat=ALL)
    run("doctor", flat=ALL, codes=(0, 1))
    run.top("running", flat=ALL)
    run.view("machine?window=600", flat=ALL)


@scene(100_000)
def grid(berth, run, n):
    """trials of a grid that wait"""
    occupy_gpus(berth)
    run("sweep --detach", f"a=range:{n // 10}", "b=range:10", "--", "true", flat=ALL)
    look_around(berth, run, 2)
    run("submit --after-each 2 -- true {a}")
    for command in ("edit 2 --priority 1", "edit 2.7 --priority 2", "hold 2", "release 2"):
        run(command, flat=ALL)
    run("ls 2 --state running", flat=ALL)
    run.restart(flat=ALL)
    run("sweep --detach --max-trials", n // 10, f"a=range:{n}", "--", "true")
    run("sweep --dry-run", f"a=range:{n}", "--", "true", flat=MEMORY)
    run("cancel 2")
    run("wait 3", codes=(1,))
    run("retry 2 3")
    run("cancel --all")
    run("rm 2 3 4")


@scene(5000)
def unbegun(berth, run, n):
    """trials that have not begun, read one by one"""
    berth.sweep("--hold", f"a=range:{n // 5}", "seed=range:5", "--", "true")
    for command in ("ls 1", "ls 1 --json", "results 1", "results 1 --json", "results 1 --csv"):
        run(command)
    for options in ("", " --json", " --csv", " --min loss", " --where seed=3", " --mean-over seed"):
        run(f"results 1 --top 3{options}", flat=MEMORY if "mean" not in options else ())
    run("report 1 -o report.html")
    run.view("sweep?id=1")
    run("logs 1", codes=(0, 1))
    run("metrics 1", codes=(0, 1))
    script = "import berth; berth.Client().results('1')"
    run.program("Python's results()", sys.executable, "-c", script, env=PYTHON)


@scene(10_000)
def table(berth, run, n):
    """rows of a file"""
    occupy_gpus(berth)
    rows = (f"/data/scans/{i}.nii,0.{i},{i % 64},run{i}" for i in range(n))
    write(berth, "t.csv", ["path,lr,bs,name", *rows])
    write(berth, "commands", (f"gzip /data/scans/{i}.nii" for i in range(n)))
    run("sweep --detach @t.csv -- true")
    run("submit --from commands")
    look_around(berth, run, "2.5")
    run("edit 2 3 --priority 1", flat=ALL)
    run.restart()
    run("ls", name="ls, after the restart", flat=ALL)
    run("cancel 2 3")
    berth("daemon", "stop")
    for command in ("ls", "show 2", "why 3"):
        run(command, name=f"{command}, once they have ended", flat=ALL)
    run("show 2.5", name="show 2.5, once they have ended")
    run("retry 2 3")
    berth("cancel", 2, 3)
    run("rm 2 3")


@scene(400)
def finished(berth, run, n):
    """trials that have run, with two curves each"""
    trials = f"a=range:{n // 4}", "seed=range:4", *write_log(berth, 100)
    run("sweep --gpus 0.25 --rank-by m0:min", *trials)
    run("ls", flat=ALL)
    run("show 1", flat=ALL)
    run("wait 1")
    run("results 1 --min m0 --top 3", flat=MEMORY)
    for options in ("--csv", "--json", "--min m0 --mean-over seed"):
        run(f"results 1 {options}")
    for command in ("ls 1", "logs 1", "metrics 1 --csv", "report 1 -o report.html"):
        run(command)
    run.view("sweep?id=1")
    berth("pause")
    run("sweep --detach --skip-done", f"a=range:{n // 2}", *trials[1:])
    search = "--optimize m0:min --max-trials 4 --learn-from 1"
    run(f"sweep --detach {search}", f"a=uniform:0:{n}:1", *trials[1:])
    run("submit --after-each 1 -- true {a}")
    run("retry 1")
    run("edit 1 --timeout 1h")
    run.restart()
    run("cancel --all")
    run("rm --folders 1 2 3 4")


@scene(1_000_000)
def skip_done(berth, run, n):
    """trials of a grid, of which one has run before"""
    berth("sweep", "a=0", "b=0", "--", "true")
    run("sweep --detach --hold --skip-done", f"a=range:{n // 1000}", "b=range:1000", "--", "true")


@scene(200)
def after(berth, run, n):
    """jobs that other jobs wait for"""
    berth("pause")
    berth.sweep("--gpus", "0", f"a=range:{n}", "--", "true")
    ids = ",".join(f"1.{i + 1}" for i in range(n))
    run("submit --gpus 0 --after", ids, "--", "true")
    run("why 2")
    berth("resume")
    run("wait 2", name="wait for one that is after each trial")
    berth("pause")
    submit_each(berth, n, "--gpus 0 -- true")
    last = berth.submit("--gpus", "0", "--after", ",".join(map(str, range(3, n + 3))), "--", "true")
    berth("resume")
    run("wait", last, name="wait for one that is after single jobs")
    first = int(berth.submit("--hold", "--gpus", "0", "--", "true"))
    submit_each(berth, n, f"--gpus 0 --after $((i + {first - 1})) -- true")
    run("why", first + n, name="why, at the end of a chain")
    run("cancel", first, name="cancel a chain")
    run("retry", *range(first, first + n + 1), name="retry a chain")
    run("wait", first + n, name="wait for a chain")


@scene(150)
def pipeline(berth, run, n):
    """trials with a later stage, a hook, or early stopping"""
    command = write_log(berth, 20)
    berth.sweep("--hold", f"a=range:{n}", "--on-end", "true", *command)
    berth.submit("--after-each", 1, "--", "true")
    berth("release", 1)
    run("wait 2", name="wait for --after-each")
    run("sweep --stop-early m0:min", f"a=range:{n}", *command)
    berth("pause")
    submit_each(berth, n, "--on-end true -- true")
    run("cancel --all", name="cancel --all, with a hook each")


@scene(100)
def search(berth, run, n):
    """trials of a search"""
    params = "x=uniform:0:1", "y=loguniform:1e-5:1", "k=a,b,c"
    trial = "--", "sh", "-c", "echo loss: {x} # {y} {k}"
    run("sweep --optimize loss:min --max-trials", n, *params, *trial)
    run("sweep --optimize loss:min --learn-from 1 --max-trials 10", *params, *trial)
    run("report 1 -o report.html")
    run("fetch 1")


@scene(1000)
def singles(berth, run, n):
    """single jobs that wait"""
    occupy_gpus(berth)
    submit_each(berth, n, "--name n$i -- true $i")
    ids = range(2, n + 2)
    for command in ("submit -- true", "run --gpus 0 -- true", "show n7", f"ls --complete {n}"):
        run(command, flat=ALL, name=command.removesuffix(f" {n}"))
    run("why", n)
    run("sweep --gpus 0 a=range:100 -- true", flat=ALL)
    run("ls")
    run("ls --json")
    run.top("queued")
    run.view("machine?window=600")
    for command in ("hold", "release", "edit --priority 1"):
        run(command, *ids, name=f"{command} ID...")
    run("results --csv", *ids, name="results --csv ID...")
    run("report -o report.html", *ids, name="report ID...")
    run.restart()
    run("cancel --all")
    run("wait --all", codes=(1,))
    run("wait", *ids, name="wait ID...", codes=(1,))
    run("retry", *ids, name="retry ID...")
    run("cancel", *ids, name="cancel ID...")
    run("rm --older-than 0.001s")


@scene(200)
def unlike(berth, run, n):
    """waiting jobs that differ in command, size or priority"""
    occupy_gpus(berth)
    kinds = {
        "auto": "--gpu-mem auto -- true $i",
        "sizes": "--gpu-mem $((1000 + i))M -- true",
        "priorities": "--priority -$i -- true",
    }
    for kind, options in kinds.items():
        submit_each(berth, n, options)
        last = berth.submit("--", "true")
        run("sweep --gpus 0 a=range:100 -- true", name=f"100 other jobs, with {kind}", flat=ALL)
        run("why", last, name=f"why, with {kind}")
        run("ls", name=f"ls, with {kind}")
        berth("cancel", *range(int(last) - n, int(last) + 1))


@scene(90)  # A batch may have 1,000 sets of options.
def edits(berth, run, n):
    """trials that each have options of their own"""
    berth("pause")
    berth.sweep(f"a=range:{n}", "--", "true")
    loop = f"for i in $(seq {n}); do {BERTH} edit 1.$i --priority $i || exit; done"
    run.program("edit each", "sh", "-c", loop)
    run("edit 1 --timeout 1h")
    run("ls 1")
    run.restart()
    berth("resume")
    run("wait 1")


@scene(20)
def running(berth, run, n):
    """jobs that are running"""

    def start():
        berth("resume")
        until(lambda: berth.show(1)["counts"]["running"] == n, "the jobs to start")
        berth("pause")

    berth.sweep("--gpus", "0", "--cpus", "0", f"a=range:{n}", "--", "sh", "-c", "exec sleep 1000")
    start()
    for command in ("ls 1", "gpus", "edit 1 --timeout 1h"):
        run(command)
    run.top("running")
    run.restart()
    run("requeue 1")
    start()
    run("cancel 1")


@scene(100_000)
def long_log(berth, run, n):
    """lines of one job's output"""
    run("submit --wait", *write_log(berth, n), flat=MEMORY)
    run("logs 1", flat=MEMORY)
    run("logs 1 --tail 10", flat=ALL)
    run("metrics 1", flat=ALL)
    run("metrics --from log", flat=MEMORY)


@scene(20)
def many_metrics(berth, run, n):
    """metrics in each of 50 trials"""
    run("sweep a=range:50", *write_log(berth, 300, n))
    run("results 1 --min m0 --top 3")
    run("report 1 --min m0 -o report.html")
    run.view("sweep?id=1")


@scene(1000)
def snapshot(berth, run, n):
    """files of source"""
    for i in range(n):
        write(berth, f"module{i}.py", [f"VALUE = {i}"])
    run("submit --wait --snapshot -- true")
    run("submit --wait --snapshot -- true", name="the same again")
    run("rm --folders 1 2")


def measure(function, size):
    with private_berth() as berth:
        meter = Meter(berth)
        function(berth, meter, size)
    return meter


def report_case(name, small, large, flat):
    """Print a line, and return whether a cost grew too fast, and whether a wait was too long."""
    cells, misses = [], []
    for kind, floor in FLOORS.items():
        before, after = getattr(small, kind), getattr(large, kind)
        growth = max(after, floor) / max(before, floor)
        amount = f"{after / 1024:6.0f} MB" if kind in MEMORY else f"{after * 1e3:6.0f} ms"
        cells.append(f"{amount} {growth:5.1f}x{'=' if kind in flat else ' '}")
        if growth > SLACK * (1 if kind in flat else FACTOR):
            misses.append("memory" if kind in MEMORY else kind)
    grew = bool(misses)
    wait, busy = max(small.wait, large.wait), max(small.busy, large.busy)
    if wait > LONGEST_WAIT:
        misses.append("wait")
    verdict = f"MISSED: {', '.join(misses)}" if misses else "met"
    print(f"    {name[:44]:<44}{''.join(cells)}{wait * 1e3:6.0f}{busy * 1e3:6.0f}  {verdict}")
    return grew, wait > LONGEST_WAIT


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    parser.add_argument("--scale", type=float, default=1, help="multiply every size by this")
    options = parser.parse_args()
    if unknown := set(options.scenes) - set(SCENES):
        parser.error(f"there is no scene {min(unknown)}; the scenes are {', '.join(SCENES)}")

    print("Stalls (simulated GPUs): each cost at the larger size, and its growth; waits in ms")
    print(f"    {'':<44}{'client':>9}{'daemon':>17}{'memory':>17}{'wait':>14}{'busy':>6}")
    verdicts = []
    for name in options.scenes or SCENES:
        function, size = SCENES[name]
        size = max(round(size * options.scale), 10)
        print(f"  {name}: {size:,} and {FACTOR * size:,} {function.__doc__}", flush=True)
        small, large = measure(function, size), measure(function, FACTOR * size)
        for case, cost in small.costs.items():
            verdicts.append(report_case(case, cost, large.costs[case], small.flat[case]))
    grew, waited = map(sum, zip(*verdicts, strict=True))
    check_target(f"of {len(verdicts)} cases, those that outgrow their work", grew, most=0, unit="")
    check_target(f"those with a wait over {LONGEST_WAIT * 1e3:.0f} ms", waited, most=0, unit="")


if __name__ == "__main__":
    main()
