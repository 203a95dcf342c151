"""A private berth for one test: its own state, daemon, simulated machine and environment."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("BERTH_BUILD", REPO / "build")).resolve()
BERTH = BUILD / "bin" / "berth"
MIB, GIB = 1 << 20, 1 << 30
CONTEXT, RESERVE = 400 * MIB, 512 * MIB
FINAL = {"done", "failed", "cancelled", "pruned"}

# Only a test that has already failed waits this long.
PATIENCE = float(os.environ.get("BERTH_TEST_PATIENCE", 60))


# A shell's & or nohup leaves these ignored in every descendant. A handler is not inherited.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def until(condition, what="the condition"):
    """Wait for an event, and return the condition's first true value."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < PATIENCE, f"gave up waiting for {what}"
        # Most conditions run a program, which a long wait should not do at full speed.
        time.sleep(min(0.01 + waited / 20, 0.1))
    return value


def outcomes(job):
    return [attempt["outcome"] for attempt in job["history"]]


def narrowed(new, old):
    """Drop the members that `old` lacks, because a later version may add members to any object."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: narrowed(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [narrowed(*pair) for pair in zip(new, old, strict=True)]
    return new


class Process:
    """What /proc says of a process now. Its name may hold spaces, brackets or any other byte."""

    def __init__(self, pid):
        line = Path(f"/proc/{pid}/stat").read_text(errors="replace")
        self.name, _, rest = line.partition("(")[2].rpartition(")")
        fields = rest.split()
        self.state, self.birth, self.exit_signal = fields[0], int(fields[19]), int(fields[35])


def alive(pid):
    try:
        return Process(pid).state != "Z"
    except OSError:
        return False


def pids():
    """Every process but this one."""
    return sorted({int(name) for name in os.listdir("/proc") if name.isdigit()} - {os.getpid()})


def install_copy(prefix):
    """Copy the built programs to where any user can run them, and return that folder."""
    shutil.copytree(BUILD / "lib" / "berth", prefix / "lib" / "berth")
    (prefix / "bin").mkdir()
    for program in (BERTH, BUILD / "tests" / "programs" / "puppet"):
        shutil.copy(program, prefix / "bin")
    return prefix


class Rig:
    """Runs the real binaries. Nothing of the caller's environment reaches them."""

    def __init__(self, folder, simulate="4x24G"):
        self.folder = Path(folder)
        self.cwd = self.folder / "work"
        self.cwd.mkdir()
        # Not under `folder`: a socket's path must be short.
        self.runtime = Path(tempfile.mkdtemp(prefix="berth-test-", dir="/tmp"))
        self.sim = self.runtime / "sim"
        self.sim.mkdir()
        self.children = []
        self.program = BERTH
        self.defaults = {}  # for subprocess.Popen
        self.env = {
            "PATH": f"{BERTH.parent}:{BUILD}/tests/programs:{Path(sys.executable).parent}"
            ":/usr/bin:/bin",
            "HOME": str(self.folder),
            "BERTH_HOME": str(self.folder / "state"),
            "BERTH_RUNTIME_DIR": str(self.runtime),
            "ASAN_OPTIONS": f"log_path={self.folder}/sanitizer:verify_asan_link_order=0",
            "UBSAN_OPTIONS": f"log_path={self.folder}/sanitizer:print_stacktrace=1",
        }
        self.simulate(simulate)

    def simulate(self, spec):
        """Choose the machine, before the first command. None is a machine with no driver."""
        self.env.pop("BERTH_SIMULATE", None)
        self.env.pop("BERTH_SIM_DIR", None)
        if spec:
            self.env |= {"BERTH_SIMULATE": spec, "BERTH_SIM_DIR": str(self.sim)}
        return self

    def fault(self, *settings):
        """Replace the faults of the running simulated machine."""
        (self.sim / "next").write_text("\n".join(settings) + "\n")
        (self.sim / "next").rename(self.sim / "faults")

    def start(self, *argv, env=None, **given):
        """Start any program in the background. It is killed at the end of the test."""
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.cwd,
            "encoding": "utf-8",
            "errors": "surrogateescape",
            "start_new_session": True,
        }
        options |= self.defaults | given
        argv = [word if isinstance(word, bytes) else str(word) for word in argv]
        child = subprocess.Popen(argv, env=self.env | (env or {}), **options)
        self.children.append(child)
        return child

    def run(self, *argv, code=0, stdin=None, **options):
        """Run any program to its end, and check its exit code unless `code` is None."""
        if stdin is not None:
            options["stdin"] = subprocess.PIPE
        child = self.start(*argv, **options)
        out, err = child.communicate(stdin, timeout=PATIENCE)
        assert code in (None, child.returncode), f"{argv} exited {child.returncode}:\n{out}{err}"
        return subprocess.CompletedProcess(argv, child.returncode, out, err)

    def __call__(self, *args, **options):
        return self.run(self.program, *args, **options)

    def json(self, command, *args, **options):
        return json.loads(self(command, "--json", *args, **options).stdout)

    def submit(self, *args, **options):
        return self("submit", *args, **options).stdout.strip()

    def sweep(self, *args, **options):
        return self("sweep", "--detach", *args, **options).stdout.strip()

    def show(self, job):
        return self.json("show", job)

    def jobs(self, *batch):
        return self.json("ls", "--all", *batch)

    def states(self, *batch):
        return [job["state"] for job in self.jobs(*batch)]

    def log(self, job, *args):
        return self("logs", job, *args).stdout

    def why(self, job):
        """The daemon looks at the machine and schedules before it answers, so this is a barrier."""
        return self("why", job).stdout

    def reach(self, job, state):
        return until(lambda: (view := self.show(job))["state"] == state and view, f"{job} {state}")

    def finish(self, job):
        self("wait", job, code=None)
        return self.show(job)

    def gate(self, name="gate"):
        """A command that runs until `open` is called with the same name."""
        return ["puppet", f"await={self.cwd / name}"]

    def open(self, name="gate"):
        (self.cwd / name).touch()

    def read(self, name):
        """Wait for a job to write a whole line to a file, and return its text."""
        path = self.cwd / name
        until(lambda: path.exists() and path.read_text().endswith("\n"), name)
        return path.read_text().strip()

    def start_job(self, *options):
        """Return the id and pid of a job that has started, and runs until `open` is called."""
        job = self.submit(
            *options, "--", "sh", "-c", "echo $$ >pid-$BERTH_JOB_ID; exec puppet await=gate"
        )
        return job, int(self.read(f"pid-{job}"))

    def stranger(self, gpu, *steps):
        """Start a puppet outside berth."""
        env = {"CUDA_VISIBLE_DEVICES": str(gpu), "LD_LIBRARY_PATH": f"{BUILD}/lib/berth/sim"}
        return self.start("puppet", *steps, env=env)

    def become(self, uid, prefix):
        """Act as another Unix user from now on, with the copy of berth in `prefix`."""
        for path in (self.folder, self.cwd, self.runtime):
            os.chown(path, uid, uid)
        self.defaults = {"user": uid, "group": uid, "extra_groups": []}
        self.program = prefix / "bin" / "berth"
        self.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
        return self

    @property
    def store(self):
        return next((self.folder / "state").rglob("stores/*/"))

    def daemon_pid(self):
        return self.json("daemon", "start")["pid"]

    def kill_daemon(self):
        pid = self.daemon_pid()
        os.kill(pid, signal.SIGKILL)
        until(lambda: not alive(pid), "the daemon's death")

    def processes(self, variable=None):
        """Every living process that has this NAME=VALUE, or by default this rig's folder."""
        mark = (variable or f"BERTH_RUNTIME_DIR={self.runtime}").encode()
        found = []
        for pid in pids():
            with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb", 0) as environ:
                if mark in environ.read().split(b"\0") and alive(pid):
                    found.append(pid)
        return found

    def kill_everything(self):
        """Kill every process as a power cut would, so that none sees another die."""
        victims = self.processes()
        for how in (signal.SIGSTOP, signal.SIGKILL):
            for pid in victims:
                # The kernel hangs up on a stopped job when its keeper dies, so it may be gone.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, how)
        until(lambda: not self.processes(), "every process's death")

    def close(self):
        def none_left():
            found = self.processes()
            for pid in found:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not found

        for child in self.children:
            child.kill()
        until(none_left, "the test's processes to end")
        for child in self.children:
            child.wait()
            for stream in filter(None, (child.stdin, child.stdout, child.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()
        shutil.rmtree(self.runtime, ignore_errors=True)
        reports = [path.read_text() for path in self.folder.glob("sanitizer.*")]
        # A process that is killed while LeakSanitizer inspects it leaves a note, not a finding.
        findings = [text for text in reports if "SUMMARY" in text or "runtime error" in text]
        assert not findings, "\n".join(findings)
