"""Measures what a command costs its client and the daemon, and how long others wait meanwhile."""

import contextlib
import json
import os
import pty
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from dataclasses import dataclass

from harness import BERTH, BUILD, cpu_seconds

USAGE = BUILD / "bench/bench_usage"
PATIENCE = 600
PROBE_PAUSE = 0.005

# A daemon has finished the work that a command left behind when this many probes cost it so little.
QUIET_PROBES, QUIET_SECONDS = 8, 0.004


@dataclass
class Cost:
    """Times are in seconds, and `busy` is the most CPU time that the daemon spent in one wait."""

    client: float = 0
    peak_kb: int = 0
    daemon: float = 0
    wait: float = 0
    busy: float = 0


class Bystander:
    """Another client, which asks for the daemon's status over and over."""

    def __init__(self, berth, cost):
        self.cost, self.pid = cost, berth.daemon_pid()
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(next(berth.runtime.rglob("socket"))))
        self.answers = self.socket.makefile("rb")
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.watch)

    def probe(self):
        """The pause counts towards the CPU time, so that no stall is seen only in part."""
        before = cpu_seconds(self.pid)
        time.sleep(PROBE_PAUSE)
        start = time.perf_counter()
        self.socket.sendall(b'{"op": "status"}\n')
        assert json.loads(self.answers.readline())["pid"] == self.pid
        wait, busy = time.perf_counter() - start, cpu_seconds(self.pid) - before
        self.cost.wait, self.cost.busy = max(self.cost.wait, wait), max(self.cost.busy, busy)
        self.probes += 1
        return busy

    def settle(self):
        """Wait until the daemon is quiet, and return what a probe costs it."""
        while True:
            costs = [self.probe() for _ in range(QUIET_PROBES)]
            if sum(costs) < QUIET_SECONDS:
                return min(costs)

    def watch(self):
        while not self.done.is_set():
            self.probe()

    def __enter__(self):
        self.probes, self.before = 0, cpu_seconds(self.pid)
        self.thread.start()

    def __exit__(self, *_):
        self.done.set()
        self.thread.join()
        with self.socket, self.answers:
            each = self.settle()
        self.cost.daemon = max(cpu_seconds(self.pid) - self.before - each * self.probes, 0)


class Meter:
    """Runs commands in a private berth, and keeps their costs by name."""

    def __init__(self, berth):
        self.berth, self.costs, self.flat = berth, {}, {}
        self.output, self.usage = berth.folder / "output", berth.folder / "usage"

    def record(self, name, flat):
        """`flat` names the costs that the size must not change, as it does not change the work."""
        assert name not in self.costs, name
        self.costs[name], self.flat[name] = Cost(), flat
        return self.costs[name]

    @contextlib.contextmanager
    def running(self, name, argv, flat=(), codes=(0,), **options):
        cost, errors = self.record(name, flat), self.berth.folder / "errors"
        with Bystander(self.berth, cost), errors.open("w") as stderr:
            child = self.berth.start(USAGE, self.usage, *argv, stderr=stderr, **options)
            yield child
            code = child.wait(PATIENCE)
        assert code in codes, f"{name} exited {code}:\n{errors.read_text()[-1000:]}"
        seconds, peak = self.usage.read_text().split()
        cost.client, cost.peak_kb = float(seconds), int(peak)

    def program(self, name, *argv, **options):
        """Run any program, and return the first line that it prints."""
        with self.output.open("w") as stdout, self.running(name, argv, stdout=stdout, **options):
            pass
        with self.output.open(errors="replace") as printed:
            return printed.readline(100).strip()

    def __call__(self, command, *more, name=None, **options):
        """Run berth with the words of `command`, which also names the case, and then `more`."""
        return self.program(name or command, BERTH, *command.split(), *more, **options)

    def top(self, awaited, **options):
        """Run `top` until its screen has the awaited word."""
        ours, theirs = pty.openpty()
        terminal = {"stdin": theirs, "stdout": theirs, "env": {"TERM": "xterm"}}
        with self.running("top", [BERTH, "top"], **terminal, **options):
            os.close(theirs)
            screen = b""
            while awaited.encode() not in screen:
                screen += os.read(ours, 65536)
            os.write(ours, b"q")
        os.close(ours)

    def view(self, stream, **options):
        """Run `view` until it has sent the first event of a stream."""
        argv, options = [BERTH, "view", "--no-open"], {"stdout": subprocess.PIPE, **options}
        with self.running(f"view's {stream}", argv, codes=(0, 130), **options) as server:
            page = server.stdout.readline().strip().partition("?")[0]
            with urllib.request.urlopen(page + stream, timeout=PATIENCE) as events:
                event = next(line for line in events if line.startswith(b"data: "))
            assert not event.startswith(b'data: {"error"'), event
            os.killpg(server.pid, signal.SIGINT)

    def restart(self, name="a restart", flat=()):
        """Everybody waits for as long as the new daemon takes to give its first answer."""
        cost = self.record(name, flat)
        self.berth("daemon", "stop")
        start = time.perf_counter()
        pid = self.berth.daemon_pid()
        cost.wait, cost.busy = time.perf_counter() - start, cpu_seconds(pid)
        with Bystander(self.berth, cost):
            pass
        cost.daemon = cpu_seconds(pid)
