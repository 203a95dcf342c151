"""Kill and stop berth's processes at random while it runs jobs, then check every promise.

Each attempt records its own start and end, so what berth says can be held against what happened.
The seed fixes the choices; the moments at which they strike still vary from run to run.
"""

import argparse
import collections
import contextlib
import os
import random
import signal
import tempfile
import time

from rig import BERTH, FINAL, Process, Rig, until

JOB = (
    'echo "$BERTH_JOB_ID $BERTH_ATTEMPT" >>started; puppet $2; sleep 0.0$1; '
    'echo "$BERTH_JOB_ID $BERTH_ATTEMPT" >>ended; exit $0'
)
SHAPES = [
    (["--gpus", "0"], "say=cpu"),
    (["--gpus", "1"], "alloc=20G"),
    (["--gpus", "2"], "alloc=1G"),
    (["--gpu-mem", "6G"], "alloc=5G"),
    (["--gpu-mem", "auto"], "alloc=3G alloc=6G"),
]


def name_of(pid):
    """None for LeakSanitizer's helper, which has its parent's name and would leave it spinning."""
    process = Process(pid)
    return process.name if process.exit_signal == signal.SIGCHLD else None


class Chaos:
    def __init__(self, berth, seed):
        self.berth = berth
        self.random = random.Random(seed)
        self.clients = []
        self.acknowledged = {}  # by id, the name that it was given
        self.stopped = []
        self.blows = collections.Counter()
        self.submitted = self.jobs = 0

    def submit(self):
        options, steps = self.random.choice(SHAPES)
        self.submitted += 1
        options = [*options, "--name", f"n{self.submitted}", "--grace", "100ms"]
        options += ["--retries", self.random.choice([0, 0, 2])]
        code, pause = self.random.choice([0, 0, 0, 7]), self.random.randrange(10)
        kind = self.random.choice(["submit", "submit", "sweep", "run"])
        if kind == "sweep":
            options += ["--detach", "n=1,2,3"]
        elif "auto" in options:
            kind = "submit"
        client = self.berth.start(BERTH, kind, *options, "--", "sh", "-c", JOB, code, pause, steps)
        self.clients.append((client, kind, f"n{self.submitted}"))

    def collect(self):
        for entry in [entry for entry in self.clients if entry[0].poll() is not None]:
            client, kind, name = entry
            self.clients.remove(entry)
            self.berth.children.remove(client)
            if kind != "run" and (answer := client.stdout.read().strip()):
                assert answer not in self.acknowledged, f"the id {answer} was given twice"
                self.acknowledged[answer] = name
            client.stdout.close()
            client.stderr.close()

    def strike(self, role):
        victims = []
        for pid in self.berth.processes():
            with contextlib.suppress(OSError):
                if name_of(pid) in role.split():
                    victims.append(pid)
        if not victims:
            return
        pid = self.random.choice(victims)
        how = signal.SIGSTOP if self.random.random() < 0.25 else signal.SIGKILL
        with contextlib.suppress(ProcessLookupError):
            handle = os.pidfd_open(pid)
            self.stopped.append(handle)
            signal.pidfd_send_signal(handle, how)
            self.blows[role, how.name] += 1

    def revive(self):
        while self.stopped:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self.stopped[-1], signal.SIGCONT)
            os.close(self.stopped.pop())

    def rage(self, daemon_kills):
        roles = ["berthd"] * 4 + ["berth-keeper", "berth", "berth-probe", "sh puppet sleep"]
        while self.blows["berthd", "SIGKILL"] < daemon_kills:
            for _ in range(self.random.randrange(3) if len(self.clients) < 12 else 0):
                self.submit()
            time.sleep(self.random.uniform(0, 0.06))
            self.strike(self.random.choice(roles))
            if self.random.random() < 0.5:
                self.revive()
            self.collect()
        self.revive()

    def records(self, name):
        path = self.berth.cwd / name
        return collections.Counter(path.read_text().splitlines() if path.exists() else [])

    def audit(self):
        berth = self.berth
        for client, *_ in self.clients:
            client.wait()
        self.collect()
        # A sweep whose first trials all fail is held, and these do so on purpose.
        while held := [job["id"] for job in berth.jobs() if job["state"] not in FINAL]:
            berth("release", *held)
            assert berth.start(BERTH, "wait", "--all").wait() in (0, 1)
        jobs = berth.jobs()
        self.jobs = len(jobs)
        names = {job["id"].split(".")[0]: job["name"] for job in jobs}
        assert self.acknowledged.items() <= names.items(), "an acknowledged job is missing"
        assert len(set(names.values())) == len(names), "one submission was stored twice"

        started, ended = self.records("started"), self.records("ended")
        assert set(started.values()) == {1}, "an attempt started twice"
        known = set()
        for job in jobs:
            audit_job(job, started, ended)
            known |= {f"{job['id']} {n + 1}" for n in range(job["attempts"])}
        assert set(started) <= known, "an attempt ran that is not on record"

        assert all(gpu["jobs"] == [] and gpu["memory_used"] == 0 for gpu in berth.json("gpus"))
        berth("daemon", "stop")
        until(lambda: not berth.processes(), "every process to end")
        berth("daemon", "start")
        left = [*berth.runtime.glob("*/*.socket"), *berth.runtime.glob("*/*.ledger*")]
        left += berth.store.glob("journals/*")
        assert not left, left
        return collections.Counter(job["reason"] or job["state"] for job in jobs)


def audit_job(job, started, ended):
    retries = int(next(o for o in job["options"] if o.startswith("retries=")).split("=")[1])
    assert job["attempts"] <= 1 + retries + job["restarts"], job
    for number, attempt in enumerate(job["history"], 1):
        key, outcome = f"{job['id']} {number}", attempt["outcome"]
        assert outcome in ("done", "exit", "signal", "lost", "restarted"), job
        assert attempt["card_refusals"] == 0, f"a card was booked twice: {job}"
        if outcome in ("done", "exit"):
            assert key in started and key in ended, job
            assert attempt["exit_code"] == int(job["command"][3]), job
        assert outcome != "done" or number == job["attempts"], job


def survive(berth, seed, daemon_kills):
    chaos = Chaos(berth, seed)
    chaos.rage(daemon_kills)
    outcomes = chaos.audit()
    print(f"seed {seed}: {chaos.jobs} jobs kept every promise: {dict(outcomes)}")
    for (role, how), count in sorted(chaos.blows.items()):
        print(f"  {count:5} {how} to {role}")
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--daemon-kills", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Rig(folder)) as rig:
        survive(rig, arguments.seed, arguments.daemon_kills)
