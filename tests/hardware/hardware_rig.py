"""The installed berth, with a state folder and a daemon of its own, on this machine's GPUs."""

import contextlib
import importlib.util
import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

MIB, GIB = 1 << 20, 1 << 30
OUT_OF_MEMORY = 2

# "1", or the description of a simulated machine.
SIMULATION = os.environ.get("BERTH_TEST_SIMULATED", "")
SIMULATED = SIMULATION not in ("", "0")

# Where each daemon's folder is made. A socket's path must be short, so this is not TMPDIR.
SCRATCH = os.environ.get("BERTH_TEST_SCRATCH", "/tmp")

SHARE = 3 * GIB
IN_SHARE = ("--gpu-mem", "3G")
UNGUARDED = ("--no-guard",)
LARGEST_CONTEXT = GIB  # with a framework's kernels loaded
UNSEEN = 384 * MIB  # how far a job may pass its share before berth has measured its context
NO_IDLE_GPU = "there is no idle NVIDIA GPU of 9 GiB or more, outside MIG and exclusive mode"

# Only a test that has already failed waits this long. A framework's first import can take minutes.
PATIENCE = float(os.environ.get("BERTH_TEST_PATIENCE", 300))
LINGERING_SECONDS = 10

# Variables that would lead to the user's own daemon, or change how a framework allocates.
SHED = ("BERTH_", "PYTORCH_", "XLA_", "JAX_", "CUPY_GPU_")


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def command(job, *arguments):
    """The command that runs a function of the jobs folder, such as "driver.fill"."""
    return [sys.executable, str(Path(__file__).with_name("jobs")), job, *map(str, arguments)]


class Job:
    """A job under `berth run`. It stands still at each report until it is asked for more."""

    def __init__(self, process):
        self.process = process
        self.paused = False

    def resume(self):
        if self.paused:
            self.process.stdin.write(b"\n")
        self.paused = False

    def answers_within(self, seconds):
        self.resume()
        return bool(select.select([self.process.stdout], [], [], seconds)[0])

    def report(self):
        assert self.answers_within(PATIENCE), "the job hangs"
        self.paused = True
        line = self.process.stdout.readline()
        assert line, f"the job exited {self.process.wait(PATIENCE)} before its report"
        print("report:", line.decode().strip())  # the figures are of use even when a test passes
        return SimpleNamespace(**json.loads(line))

    def finish(self):
        self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0


class Berth:
    def __init__(self, folder=None):
        self.folder = Path(folder or tempfile.mkdtemp(prefix="berth-gpu-", dir=SCRATCH))
        self.processes = []
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(SHED)}
        self.env |= {"BERTH_HOME": f"{self.folder}/state", "BERTH_RUNTIME_DIR": str(self.folder)}
        if SIMULATED:
            self.env["BERTH_SIMULATE"] = "2x24G" if SIMULATION == "1" else SIMULATION
            self.env.pop("CUDA_VISIBLE_DEVICES", None)

    def __call__(self, *words, check=True):
        done = subprocess.run(
            ["berth", *map(str, words)],
            env=self.env,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def json(self, verb, *words):
        return json.loads(self(verb, "--json", *words))

    def idle_gpus(self):
        return [
            SimpleNamespace(**gpu)
            for gpu in self.json("gpus")
            if gpu["allowed"]
            and gpu["state"] == "ok"
            and gpu["slice"] is None
            and not (gpu["exclusive"] or gpu["claims"])
            and gpu["memory_strangers"] < GIB
            and (gpu["memory_free"] or 0) >= 3 * SHARE
        ]

    def used_on(self, gpu):
        """What NVML says is in use on the card, whatever the guard believes."""
        return next(it["memory_used"] for it in self.json("gpus") if it["uuid"] == gpu.uuid)

    def await_idle(self, gpu):
        """Gives the last job's memory time to come back, and returns what the card then holds."""
        deadline = time.monotonic() + LINGERING_SECONDS
        while (used := self.used_on(gpu)) > gpu.memory_used + 64 * MIB:
            if time.monotonic() > deadline:
                gpu.memory_used = used  # it is somebody else's
            time.sleep(0.05)
        return used

    def start(self, options, job, *arguments):
        words = ["berth", "run", *map(str, options), "--", *command(job, *arguments)]
        return self.spawn(words, self.env)

    def spawn(self, words, env):
        process = subprocess.Popen(
            words,
            env=env,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.processes.append(process)
        return Job(process)

    def run(self, options, job, *arguments):
        """Runs a job to its end, and returns its first report."""
        started = self.start(options, job, *arguments)
        report = started.report()
        started.finish()
        return report

    def queue(self, options, job, *arguments):
        """Runs a job through the queue, and returns its record, with its log."""
        return self.record(self.submit(options, job, *arguments))

    def submit(self, options, job, *arguments):
        return self("submit", *options, "--", *command(job, *arguments)).strip()

    def record(self, job_id):
        self("wait", job_id, check=False)
        return SimpleNamespace(**self.json("show", job_id), output=self("logs", job_id))

    def obstacle_to(self, framework, gpu):
        """Why the framework cannot be tried, or None if it reaches the GPU with no guard."""
        if not importlib.util.find_spec(framework):
            return f"{framework} is not installed"
        if SIMULATED and framework == "cupy":
            return f"{framework} cannot run on the simulator"
        if not self.run([*UNGUARDED, "--devices", gpu.uuid], f"with_{framework}.probe").has_gpu:
            return f"this {framework} cannot use the GPU, even without the guard"
        return None

    def close(self):
        with contextlib.ExitStack() as last:
            last.callback(shutil.rmtree, self.folder)
            last.callback(self, "daemon", "stop")
            self("cancel", "--all", check=False)
            for process in self.processes:
                # A job that has already gone leaves a broken pipe.
                with contextlib.suppress(BrokenPipeError), process:
                    process.terminate()
            self("wait", "--all", check=False)
