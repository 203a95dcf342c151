"""Plays stories on one machine while it strikes berth's processes, and then audits them."""

import collections
import contextlib
import os
import random
import signal
import tempfile
import time
from pathlib import Path

from rig import BERTH, FINAL, PATIENCE, Process, outcomes

from chaos.audit import audit_jobs, audit_machine
from chaos.diary import JOB, Diary
from chaos.stories import STORIES, Answer

ROLES = {
    "berthd": "daemon",
    "berth-keeper": "keeper",
    "berth-probe": "probe",
    "berth-hook": "hook",
    "berth": "client",
    "puppet": "job",
    "sleep": "job",
}


def role_of(pid):
    with contextlib.suppress(OSError):
        process = Process(pid)
        # LeakSanitizer's helper has its parent's name, and killing it would leave that spinning.
        if process.exit_signal != signal.SIGCHLD:
            return None
        if process.name == "sh":
            is_job = b"BERTH_ATTEMPT=" in Path(f"/proc/{pid}/environ").read_bytes()
            return "job" if is_job else "hook"
        if process.name.startswith("python"):
            return "relay" if b"\0_relay\0" in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        return ROLES.get(process.name)
    return None


class Storm:
    TARGETS = ("daemon",) * 5 + ("keeper", "client", "probe", "job", "hook")
    STORIES_AT_ONCE = 10
    LONGEST_PAUSE = 0.06

    def __init__(self, berth, seed, dask=None):
        self.berth, self.dask = berth, dask
        self.random = random.Random(seed)
        self.blows = collections.Counter()
        self.places = collections.defaultdict(collections.Counter)  # where those fell
        self.stories = []
        self.clients = {}  # for each running command, its story's play, its start and its output
        self.stopped = []
        (berth.cwd / "job.sh").write_text(JOB)
        (berth.cwd / "diary").touch()

    def begin_story(self):
        kind = STORIES[len(self.stories) % len(STORIES)]
        draws = random.Random(self.random.random())
        self.stories.append(kind(f"s{len(self.stories)}", draws, self.berth, self.dask))
        self.resume(self.stories[-1].play(), None)

    def resume(self, play, answer):
        with contextlib.suppress(StopIteration):
            words, asked = play.send(answer), time.time()
            # A pipe would not do, as a stopped child of the command could keep it open.
            output = tempfile.TemporaryFile("w+")  # noqa: SIM115
            with open(self.berth.folder / "errors", "a") as errors:
                client = self.berth.start(BERTH, *words, stdout=output, stderr=errors)
            self.clients[client] = play, asked, output

    def collect(self):
        """Go on with each story whose command has ended."""
        for client in [client for client in self.clients if client.poll() is not None]:
            play, asked, output = self.clients.pop(client)
            self.berth.children.remove(client)
            with output:
                output.seek(0)
                self.resume(play, Answer(client.returncode, output.read(), asked, time.time()))

    def strike(self, host, role):
        victims = [pid for pid in host.processes() if role_of(pid) == role]
        if not victims:
            return
        pid = self.random.choice(victims)
        how = signal.SIGSTOP if self.random.random() < 0.25 else signal.SIGKILL
        with contextlib.suppress(ProcessLookupError):
            self.stopped.append(handle := os.pidfd_open(pid))
            # The process may have become another program since, so it is named once it is still.
            signal.pidfd_send_signal(handle, signal.SIGSTOP)
            if role_of(pid) == role:
                signal.pidfd_send_signal(handle, how)
                self.blows[role, how.name] += 1
                self.places[role, how.name][host.env.get("HOST")] += 1

    def strike_somewhere(self):
        self.strike(self.berth, self.random.choice(self.TARGETS))

    def revive(self):
        while self.stopped:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self.stopped[-1], signal.SIGCONT)
            os.close(self.stopped.pop())

    def rage(self, daemon_kills):
        while self.blows["daemon", "SIGKILL"] < daemon_kills:
            if len(self.clients) < self.STORIES_AT_ONCE:
                self.begin_story()
            time.sleep(self.random.uniform(0, self.LONGEST_PAUSE))
            self.strike_somewhere()
            if self.random.random() < 0.5:
                self.revive()
            self.collect()
        self.revive()

    def settle(self):
        """Let every story and every job end. No process is struck any more, so none may hang."""
        diary, size, deadline = self.berth.cwd / "diary", None, 0
        while self.clients or self.release_held():
            self.collect()
            if size != (size := diary.stat().st_size):
                deadline = time.monotonic() + PATIENCE
            assert time.monotonic() < deadline, f"the queue is stuck: {self.waits()}"
            time.sleep(0.01)

    def release_held(self):
        """Return whether jobs are unfinished. A sweep is held if its first trials all fail."""
        jobs = [job for job in self.berth.json("ls") if job["state"] not in FINAL]
        if held := [job["id"] for job in jobs if job["state"] == "held"]:
            self.berth("release", *held)
        return bool(jobs)

    def waits(self):
        whys = [self.berth.why(job["id"]) for job in self.berth.jobs() if job["state"] not in FINAL]
        return [client.args for client in self.clients], whys

    def audit_machines(self):
        audit_machine(self.berth)

    def survive(self, daemon_kills):
        """Return how many of each thing the audit has seen."""
        self.rage(daemon_kills)
        self.settle()
        # A new daemon starts any hook that is still due, and audit_machine() waits for its end.
        self.berth("daemon", "stop")
        self.audit_machines()
        jobs, diary = self.berth.jobs(), Diary(self.berth.cwd)
        audit_jobs(jobs, diary)
        parts = collections.defaultdict(dict)
        for job in jobs:
            story, part = job["name"].split(".")
            parts[story].setdefault(part, []).append(job)
        seen = collections.Counter(f"jobs that ended {it['reason'] or it['state']}" for it in jobs)
        for story in self.stories:
            story.audit_parts(parts[story.name])
            seen.update(story.audit(parts[story.name], diary))
        assert seen["hooks that were killed"] <= self.blows["hook", "SIGKILL"], "a hook was lost"
        # A `berth run` is its job's keeper.
        keepers = self.blows["keeper", "SIGKILL"] + self.blows["client", "SIGKILL"]
        lost = [job for job in jobs for outcome in outcomes(job) if outcome == "lost"]
        assert len(lost) <= keepers, f"only {keepers} keepers were killed, but berth lost {lost}"
        return seen
