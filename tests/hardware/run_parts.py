"""Checks and measures berth on this machine's idle GPUs. It changes no setting of a GPU.

Each part writes its files to the folder RESULTS, and adds its outcome to summary.txt there. The run
fails if a part fails, or if no part could run.
"""

import argparse
import contextlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
NOTHING_RAN = 5  # pytest's exit code for that, which the measurements use too

# With the time that it gets to clean up, a part stays under ten minutes.
LONGEST_SECONDS = 510
CLEANING_SECONDS = 30

TESTS = {
    "driver": ["test_driver.py", "test_package.py"],
    "facts": ["test_facts.py"],
    "torch": ["test_torch.py", "-k", "not nccl"],
    "nccl": ["test_torch.py", "-k", "nccl"],
    "jax": ["test_jax.py"],
    "cupy": ["test_cupy.py"],
}
MEASUREMENTS = ["context", "overhead", "sweep", "packing", "suspend"]  # the riskiest comes last
PARTS = ["doctor", *TESTS, *MEASUREMENTS]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("results", metavar="RESULTS", type=Path)
    parser.add_argument(
        "parts", metavar="PART", nargs="*", help=f"{', '.join(PARTS)}; by default all"
    )
    parser.add_argument("--quick", action="store_true", help="measure briefly, only to try the kit")
    parser.add_argument("--simulate", metavar="SPEC", help="use simulated GPUs, such as 2x24G")
    parser.add_argument(
        "--limit",
        metavar="SECONDS",
        type=int,
        default=LONGEST_SECONDS,
        help="end a part after this long (default and most: %(default)s)",
    )
    args = parser.parse_intermixed_args()
    args.parts, args.results = args.parts or PARTS, args.results.absolute()
    problem = find_problem(args)
    if problem:
        parser.exit(2, f"run: {problem}\n")
    return args


def find_problem(args):
    berth = shutil.which("berth")
    if unknown := set(args.parts) - set(PARTS):
        return f"there is no part '{min(unknown)}'; choose among {', '.join(PARTS)}"
    if args.results.name in PARTS and not args.results.exists():
        return f"'{args.results.name}' is a part; name a folder for the results before it"
    if not 0 < args.limit <= LONGEST_SECONDS:
        return f"--limit must be from 1 to {LONGEST_SECONDS} seconds"
    if sys.version_info < (3, 10):  # noqa: UP036
        return "this needs Python 3.10 or later; name one in the variable PYTHON"
    if set(args.parts) & set(TESTS) and not importlib.util.find_spec("pytest"):
        return f"{sys.executable} has no pytest; name a Python that has in the variable PYTHON"
    if not berth:
        return "berth is not on the PATH, or may not be run there; unpack the kit again with tar"
    if set(os.path.realpath(berth)) & set(" :"):
        return "LD_PRELOAD cannot name a path with a space or a colon; move the kit"
    try:
        args.results.mkdir(parents=True, exist_ok=True)
        (args.results / "summary.txt").touch()
    except OSError as error:
        return f"cannot write to {args.results} ({error.strerror}); name another folder"
    return None


def describe_machine(args):
    def version(package):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(package)

    cupy = (f"cupy-cuda{major}x" for major in (11, 12, 13))
    versions = {name: version(name) for name in ("pytest", "torch", "jax", "cupy", *cupy)}
    return {
        "simulated": bool(args.simulate),
        "system": platform.platform(),
        "cores": len(os.sched_getaffinity(0)),
        "root": os.geteuid() == 0,
        "python": platform.python_version(),
        **{name: found for name, found in versions.items() if found},
    }


def command_of(part, args):
    suffix = ".xml" if part in TESTS else ".jsonl" if part in MEASUREMENTS else ".json"
    data = args.results / (part + suffix)
    data.unlink(missing_ok=True)
    if part == "doctor":
        return [sys.executable, "selftest.py", data], data
    if part in MEASUREMENTS:
        return [sys.executable, "measurements.py", part, data, *["quick"] * args.quick], data
    options = ["-v", "-rA", "--durations=0", "-p", "no:cacheprovider", f"--junit-xml={data}"]
    return [sys.executable, "-m", "pytest", *options, *TESTS[part]], data


def environment_of(args, scratch):
    return os.environ | {
        "BERTH_TEST_SIMULATED": args.simulate or "",
        "BERTH_TEST_SCRATCH": scratch,
        "BERTH_TEST_PATIENCE": "150",  # so that one hang leaves time for the rest of its part
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def end_gently(process):
    """SIGINT lets pytest write its results, and lets each part stop its own daemon."""
    for number in (signal.SIGINT, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(CLEANING_SECONDS / 2)
            return


def end_leftovers(scratch):
    """Kills the daemons and jobs of a part that could not, known by the folder made for it."""
    mark = f"\0BERTH_RUNTIME_DIR={scratch}/".encode()
    deadline, found = time.monotonic() + CLEANING_SECONDS, True
    while found and time.monotonic() < deadline:
        found = False
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in b"\0" + (entry / "environ").read_bytes():
                    os.kill(int(entry.name), signal.SIGKILL)
                    found = True


def run_part(words, log, args):
    """Returns the exit code, or None if the time ran out."""
    scratch = tempfile.mkdtemp(prefix="berth-kit-", dir="/tmp")
    with log.open("w") as output:
        print("These GPUs are", "SIMULATED" if args.simulate else "real", file=output, flush=True)
        process = subprocess.Popen(
            words,
            cwd=HERE,
            env=environment_of(args, scratch),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        return process.wait(args.limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            end_gently(process)
        end_leftovers(scratch)
        shutil.rmtree(scratch, ignore_errors=True)


def describe_tests(data):
    passed, lines = 0, {}
    for case in ElementTree.parse(data).iter("testcase"):
        outcome = next((it for it in case if it.tag in ("failure", "error", "skipped")), None)
        if outcome is None:
            passed += "name" in case.attrib
        elif outcome.tag == "skipped":
            lines[f"skipped: {outcome.get('message')}"] = None
        else:
            lines[f"failed: {case.get('name')}"] = None
    return [f"{passed} passed", *lines]


def describe_doctor(data):
    report = json.loads(data.read_text())
    checks = report["checks"]
    return [
        f"{sum(it['result'] == 'passed' for it in checks)} passed, with driver {report['driver']}",
        *sorted({gpu["name"] for gpu in report["gpus"]}),
        *(
            f"{it['result']}: {it['name']}: {it['text']}"
            for it in checks
            if it["result"] != "passed"
        ),
        *filter(None, [report["problem"]]),
    ]


def describe_rows(data):
    rows = map(json.loads, data.read_text().splitlines())
    setting = ("simulated", "gpu", "cores")
    return [", ".join(f"{key}={row[key]}" for key in row if key not in setting) for row in rows]


def summarize(part, code, data, log):
    describe = {".xml": describe_tests, ".json": describe_doctor, ".jsonl": describe_rows}
    try:
        lines = describe[data.suffix](data)
    except (OSError, ValueError, ElementTree.ParseError):
        lines = []
    if code is None:
        lines.append("its time ran out")
    elif code != 0 and (not lines or part in MEASUREMENTS):
        lines.append(log.read_text(errors="replace").strip().splitlines()[-1])
    return lines


def main():
    args = parse_arguments()
    # A shell's & leaves SIGINT ignored, and a machine's time limit may come as SIGTERM.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    (args.results / "machine.json").write_text(json.dumps(describe_machine(args), indent=2) + "\n")
    label = " (simulated)" * bool(args.simulate) + " (quick)" * args.quick
    outcomes = []
    for part in args.parts:
        (words, data), log = command_of(part, args), args.results / f"{part}.log"
        started = time.monotonic()
        code = run_part(words, log, args)
        outcomes.append({0: "passed", NOTHING_RAN: "skipped"}.get(code, "failed"))
        heading = f"{part}{label}: {outcomes[-1]} in {time.monotonic() - started:.0f} s"
        text = "\n    ".join([heading, *summarize(part, code, data, log)])
        print(text, flush=True)
        with (args.results / "summary.txt").open("a") as summary:
            print(text, file=summary)
    if "failed" in outcomes:
        return (
            f"run: {outcomes.count('failed')} of the parts failed; see the logs in {args.results}"
        )
    return None if "passed" in outcomes else "run: nothing could run, so nothing has been shown"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
