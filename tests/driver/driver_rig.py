"""A simulated machine, ledgers and CUDA programs under a test's control, with no daemon."""

import json
import os
import pickle
import select
import struct
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

REPO = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BERTH_BUILD", REPO / "build")).resolve()
PROGRAMS = BUILD / "tests/programs"
SIM = BUILD / "lib/berth/sim"
GUARD = BUILD / "lib/berth/libberth-guard.so"
PRELOAD = os.environ.get("BERTH_TEST_PRELOAD")  # see scripts/test-threads
CUDA_HOME = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

MIB, GIB = 1 << 20, 1 << 30
CONTEXT, RESERVE, CARD = 400 * MIB, 512 * MIB, 24 * GIB
UUIDS = [
    f"GPU-{(index + 1) * 0x9E3779B1 % 2**32:08x}-51b0-4be4-a7b0-{index:012x}" for index in range(8)
]
OUT = None
OUT_OF_MEMORY = 2
DEVICE, HOST_NUMA = 1, 3
ROUTES = ["dlsym", "unversioned", "global", "proc", "proc_v2", "proc_itself", "per_thread"]
PATIENCE = float(os.environ.get("BERTH_TEST_PATIENCE", 30))


def until(condition):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def allocation_properties(location=DEVICE, index=0):
    return struct.pack("4i16x", 1, 0, location, index)


def pool_properties(location=DEVICE, index=0, max_size=0):
    return struct.pack("4i8xQ56x", 1, 0, location, index, max_size)


def word(value):
    return struct.pack("Q", value)


class Ledger:
    def __init__(self, path, terms):
        self.path = path
        self.tool("create", *terms)
        os.mkfifo(f"{path}.bell")

    def tool(self, *words):
        command = [PROGRAMS / "ledger_tool", self.path, *map(str, words)]
        return subprocess.run(command, env={}, capture_output=True, text=True, check=True).stdout

    def accounts(self):
        return [SimpleNamespace(**json.loads(line)) for line in self.tool("read").splitlines()]

    @property
    def account(self):
        return self.accounts()[0]

    def take_launch(self):
        """The first launch since the last call, or None."""
        words = self.tool("launch").split()
        return SimpleNamespace(number=int(words[0]), at=float(words[1])) if words else None

    def await_growth_request(self):
        grow_fifo = os.open(f"{self.path}.bell", os.O_RDWR | os.O_NONBLOCK)
        try:
            assert select.select([grow_fifo], [], [], PATIENCE)[0], (
                "the guard never asked for growth"
            )
        finally:
            os.close(grow_fifo)


class Job:
    """A process that calls the driver as told: `job.cuMemAlloc_v2(OUT, size)` must succeed."""

    def __init__(self, process):
        self.process = process

    def send(self, name, *arguments):
        self.process.stdin.write(pickle.dumps((name, arguments)))
        self.process.stdin.flush()

    def receive(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the call never returned"
        return pickle.load(self.process.stdout)

    def call(self, name, *arguments):
        self.send(name, *arguments)
        return self.receive()

    def result(self, name, *arguments):
        return self.call(name, *arguments)[0]

    def __getattr__(self, name):
        def succeed(*arguments):
            result, outputs = self.call(name, *arguments)
            assert result == 0, f"{name} gave error {result}"
            return outputs[0] if len(outputs) == 1 else outputs

        return succeed

    def use(self, device=0):
        self.cuInit(0)
        self.cuCtxSetCurrent(self.cuDevicePrimaryCtxRetain(OUT, device))
        return self

    def alloc(self, size):
        """The address, or None if the answer is out-of-memory."""
        result, (address,) = self.call("cuMemAlloc_v2", OUT, size)
        assert result in (0, OUT_OF_MEMORY)
        return None if result else address

    def info(self):
        return tuple(self.cuMemGetInfo_v2(OUT, OUT))

    def kill(self):
        self.process.kill()
        self.process.wait()


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.spec = "2x24G"
        self.processes = []
        self.ledger_count = 0

    def faults(self, text):
        (self.folder / "next").write_text(text)
        (self.folder / "next").rename(self.folder / "faults")

    def lease(self, mode, limit=0, *, fraction=0, ceiling=CARD - RESERVE, uuid=UUIDS[0], also=()):
        self.ledger_count += 1
        terms = [uuid, mode, limit, fraction, ceiling, *also]
        return Ledger(self.folder / f"ledger-{self.ledger_count}", terms)

    def environment(self, under, variables):
        """`under` is the ledgers to charge, with the guard; a variable of None is left out."""
        env = {"BERTH_SIMULATE": self.spec, "BERTH_SIM_DIR": self.folder, "LD_LIBRARY_PATH": SIM}
        if under is not None:
            ledgers = under if isinstance(under, list) else [under]
            env |= {"LD_PRELOAD": GUARD, "BERTH_LEDGER": ":".join(str(it.path) for it in ledgers)}
        if PRELOAD:
            env["LD_PRELOAD"] = f"{PRELOAD}:{env.get('LD_PRELOAD', '')}"
            env["TSAN_OPTIONS"] = f"log_path={self.folder}/sanitizer"
        return {name: str(value) for name, value in (env | variables).items() if value is not None}

    def start(self, program, *arguments, under=None, **variables):
        process = subprocess.Popen(
            [PROGRAMS / program, *map(str, arguments)],
            env=self.environment(under, variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.processes.append(process)
        return process

    def run(self, program, *arguments, status=0, **options):
        process = self.start(program, *arguments, **options)
        out, err = (text.decode() for text in process.communicate(timeout=PATIENCE))
        assert process.returncode == status, err
        return SimpleNamespace(lines=out.splitlines(), err=err)

    def job(self, under=None, route="dlsym", **variables):
        client = Path(__file__).with_name("driver_client.py")
        return Job(self.start(sys.executable, "-IS", client, route, under=under, **variables))

    def python(self, source, **options):
        """Runs a script that prints one JSON value."""
        return json.loads(self.run(sys.executable, "-I", "-c", source, **options).lines[0])

    def survey(self, **options):
        """What nvidia-ml-py reads; see nvml_survey.py."""
        pytest.importorskip("pynvml", reason="nvidia-ml-py is not installed")
        return self.python(Path(__file__).with_name("nvml_survey.py").read_text(), **options)

    def close(self):
        for process in self.processes:
            with process:
                process.kill()
        # From files, as a process that is killed has no exit status to tell of a race.
        reports = [path.read_text() for path in self.folder.glob("sanitizer.*")]
        assert not reports, "\n".join(reports)
