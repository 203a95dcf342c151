"""What users do during a storm, and what each feature promises them.

A story's play() is a generator. It yields the words of a berth command, and is sent the Answer once
that has ended. A command that failed or was killed may still have had its effect, but only whole.
A story's audit() runs after the storm, and yields the name of each thing that it has checked.
"""

import collections
import itertools
import json
from pathlib import Path
from typing import NamedTuple

from rig import outcomes

from chaos.audit import audit_course, edits_of, option, value_of
from chaos.diary import HOOK

SHAPES = [
    (["--gpus", "0"], ["say=cpu"]),
    (["--gpus", "1"], ["alloc=20G"]),
    (["--gpus", "2"], ["alloc=1G"]),
    (["--gpu-mem", "6G"], ["alloc=5G"]),
    (["--gpu-mem", "auto"], ["alloc=3G", "alloc=6G"]),
]
CPU, WHOLE = SHAPES[:2]


class Answer(NamedTuple):
    code: int
    output: str
    asked: float
    answered: float


class Story:
    def __init__(self, name, random, berth, dask):
        self.name, self.random, self.berth, self.dask = name, random, berth, dask
        self.ids = {}  # for each part that berth acknowledged
        self.sizes = {}  # for each part that was submitted, how many jobs it may have
        self.reruns = collections.Counter()  # by job, how often that was asked for
        self.requeues = collections.Counter()
        self.may_be_cancelled = False

    def words(self, part, *options, shape=None, value=None, size=1):
        """Return the arguments that submit one part of the story."""
        lease, steps = shape or self.random.choice(SHAPES)
        self.sizes[part] = {size}
        return [
            *(["--dask", self.dask] if self.dask else []),
            *("--name", f"{self.name}.{part}", "--grace", "100ms", *lease, *options),
            *("--", "sh", "job.sh", value or self.random.randrange(1, 100)),
            *(self.random.randrange(10) / 100, *steps),
        ]

    def submit(self, part, *options, command=("submit",), **details):
        answer = yield [*command, *self.words(part, *options, **details)]
        if id := answer.output.strip():
            self.ids[part] = id
        return id

    def sweep(self, part, *options, size=3, values=None, **details):
        values = values or ",".join(map(str, self.random.sample(range(1, 100), size)))
        details |= {"command": ("sweep", "--detach"), "value": "{x}", "size": size}
        return (yield from self.submit(part, *options, f"x={values}", **details))

    def search(self, part, *options, size):
        options += "--optimize", "loss:min", "--max-trials", size, "--max-parallel", 2
        return (yield from self.sweep(part, *options, size=size, values="uniform:1:24:1"))

    def retries(self):
        return "--retries", self.random.choice([0, 0, 2])

    def await_start(self, id):
        while True:
            answer = yield "show", "--json", id
            if answer.code == 0 and json.loads(answer.output)["state"] != "queued":
                return

    def audit_parts(self, parts):
        """`parts` maps the name of each part that berth has to its jobs."""
        for part, id in self.ids.items():
            found = {job["id"].partition(".")[0] for job in parts.get(part, [])}
            assert id in found, f"the acknowledged job {id} is missing"
        for part, jobs in parts.items():
            ids = {job["id"].partition(".")[0] for job in jobs}
            assert len(ids) == 1, f"one submission was stored as {ids}"
            assert len(jobs) in self.sizes[part], f"{ids} has {len(jobs)} jobs"
            for job in jobs:
                audit_course(
                    job,
                    reruns=self.reruns[job["id"]],
                    requeues=self.requeues[job["id"]],
                    may_be_cancelled=self.may_be_cancelled,
                )


class Plain(Story):
    """A job, a sweep or a `berth run`. The command that waits for it tells the truth."""

    def play(self):
        self.code = None
        kind = "sweep" if self.dask else self.random.choice(["submit", "submit", "sweep", "run"])
        # An urgent job tempts berth to end one that is not preemptible.
        options = *self.retries(), "--priority", self.random.choice([0, 0, 0, 1])
        if kind == "run":
            self.may_be_cancelled = True
            words = self.words("work", *options, shape=self.random.choice(SHAPES[:-1]))
            self.code = (yield "run", *words).code
            return
        if kind == "sweep":
            # A submission to a cluster is slow, so it had better bring much work.
            id = yield from self.sweep("work", *options, size=24 if self.dask else 3)
        else:
            id = yield from self.submit("work", *options)
        if id:
            self.code = (yield "wait", id).code

    def audit(self, parts, diary):
        if self.code == 0:
            assert {job["state"] for job in parts["work"]} == {"done"}, f"0 for {parts}"
            yield "commands that reported success"


class Edits(Story):
    """Each change sets a variable of its own, so that every attempt shows which ones it had."""

    def play(self):
        self.changes = []
        # The first trial runs until two changes have been made.
        for value in 2, 3, 5:
            self.berth.open(f"{self.name}.{value}.gate")
        shape = ["--gpus", 1], ["alloc=20G", f"await={self.name}.{{x}}.gate"]
        options = "--max-parallel", 2, *self.retries()
        if id := (yield from self.sweep("work", *options, size=4, values="1,2,3,5", shape=shape)):
            yield from self.await_start(f"{id}.1")
            yield from self.change("requeue", f"{id}.1")
            trial = f"{id}.{self.random.randint(1, 4)}"
            yield from self.change("edit", self.random.choice([id, id, trial, f"{id}.4"]))
        self.berth.open(f"{self.name}.1.gate")
        if id:
            yield "wait", trial
            yield from self.change("retry", trial)
            yield "wait", id

    def change(self, verb, target):
        mark, gpus = str(len(self.changes) + 1), self.random.choice([1, 2])
        self.requeues[target] += verb == "requeue"
        self.reruns[target] += verb == "retry"
        answer = yield verb, target, "--env", f"EDIT{mark}={mark}", "--gpus", gpus
        self.changes.append((mark, verb, target, answer))

    def audit(self, parts, diary):
        for mark, verb, target, answer in self.changes:
            targets = [job for job in parts["work"] if target in (job["id"], self.ids["work"])]
            changed = [job for job in parts["work"] if mark in edits_of(job)]
            allowed = {0: [targets], 2: [[]]}.get(answer.code, [targets, []])
            assert changed in allowed, f"{verb} {target}, with {answer}, changed {changed}"
            attempts = [attempt for job in changed for attempt in job["history"]]
            for attempt in attempts:
                if attempt["started"] < answer.asked:
                    assert mark not in edits_of(attempt), f"{verb} changed the past of {changed}"
                # A machine hears of a change a moment after its head.
                if attempt["started"] > answer.answered and answer.code == 0 and not self.dask:
                    assert mark in edits_of(attempt), f"an attempt missed change {mark}: {changed}"
            if changed and verb == "retry":
                assert mark in edits_of(attempts[-1]), f"a retry was lost: {changed}"
            if changed:
                yield f"changes by {verb}"
        for job, attempt, _ in diary.attempts(parts.get("work", [])):
            assert [str(len(attempt["gpus"]))] == option(attempt, "gpus"), f"wrong GPUs: {job}"


class Preemption(Story):
    """The long job ends only after the urgent one, which therefore hangs unless it is let in."""

    def play(self):
        gate, place = f"{self.name}.gate", ("--devices", self.random.randrange(2))
        shape = [], ["alloc=20G", f"await={gate}"]
        long = yield from self.submit("long", "--preemptible", *place, shape=shape)
        if long:
            yield from self.await_start(long)
            if urgent := (yield from self.submit("urgent", "--priority", 1, *place, shape=WHOLE)):
                yield from self.await_start(urgent)
        self.berth.open(gate)
        if long:
            yield "wait", long

    def audit(self, parts, diary):
        """The job has no retry to spend, so audit_course() has seen that it ran again for free."""
        for job in parts.get("long", []):
            assert job["preemptions"] == outcomes(job).count("preempted"), job
            yield from ["preemptions"] * job["preemptions"]


class Hook(Story):
    """The command of --on-end runs once, after the last attempt, and is told the true state."""

    def play(self):
        self.surely_has_hook = not (late := self.random.random() < 0.3)
        self.may_be_cancelled = self.random.random() < 0.3
        options = ["--hold"] if late else ["--on-end", HOOK]
        options += [] if self.may_be_cancelled else self.retries()
        submit = self.random.choice([self.submit, self.sweep])
        if not (id := (yield from submit("work", *options))):
            return
        if late:
            self.surely_has_hook = (yield "edit", id, "--on-end", HOOK).code == 0
            while (yield "release", id).code not in (0, 2):
                pass
        if self.may_be_cancelled:
            yield "cancel", id
        yield "wait", id

    def audit(self, parts, diary):
        if not (jobs := parts.get("work")):
            return
        id = jobs[0]["id"].partition(".")[0]
        assert len(diary.hooks[id]) <= 1, f"the hook of {id} ran twice"
        if not self.surely_has_hook:
            return
        if not diary.hooks[id]:
            log = self.berth.show(id)["on_end_log"]
            assert log and Path(log).exists(), f"the hook of {id} was lost"
            yield "hooks that were killed"
            return
        ((line, told),) = diary.hooks[id]
        states = {job["state"] for job in jobs}
        state = next(state for state in ("failed", "cancelled", "done") if state in states)
        assert told == state, f"the hook of {id} was told {told}, and not {state}"
        assert line > diary.last_line(jobs), f"the hook of {id} ran before the end"
        yield "hooks"


class Search(Story):
    """A search tries no setting twice, keeps to its length and width, and names the true winner."""

    def play(self):
        if not (id := (yield from self.search("work", *self.retries(), size=4))):
            return
        if self.random.random() < 0.5:
            yield "wait", f"{id}.{self.random.randint(1, 4)}"
            answer = yield "edit", id, "--max-trials", 6
            self.sizes["work"] = {6} if answer.code == 0 else {4, 6}
        yield "wait", id

    def audit(self, parts, diary):
        if not (jobs := parts.get("work")):
            return
        id = jobs[0]["id"].partition(".")[0]
        assert len(set(map(value_of, jobs))) == len(jobs), f"a setting was tried twice: {jobs}"
        traces = [trace for *_, trace in diary.attempts(jobs)]
        for three in itertools.combinations(traces, 3):
            assert max(it.first for it in three) > min(it.last for it in three), f"{id} is too wide"
        done = [(int(value_of(job)), job["id"]) for job in jobs if job["state"] == "done"]
        best = self.berth.show(id)["best"]
        named = best and (best["value"], best["id"])
        assert named == min(done, default=None), f"{named} is not the best of {jobs}"
        yield "searches"


class Pipeline(Story):
    """A step starts only after those that it follows, and runs exactly if their outcomes allow."""

    def play(self):
        start = self.random.choice([self.sweep, self.search])
        if not (first := (yield from start("first", *self.retries(), size=3))):
            return
        for how in self.random.sample(["after", "after-any", "after-each"], 2):
            details = {"value": "{x}", "size": 3} if how == "after-each" else {}
            yield from self.submit(how, f"--{how}", first, shape=CPU, **details)
        yield "wait", *self.ids.values()

    def audit(self, parts, diary):
        for how in parts.keys() - {"first"}:
            for index, job in enumerate(parts[how]):
                before = [parts["first"][index]] if how == "after-each" else parts["first"]
                may_run = how == "after-any" or all(it["state"] == "done" for it in before)
                assert bool(job["attempts"]) == may_run, f"{job} is --{how} {before}"
                assert diary.first_line([job]) > diary.last_line(before), f"too early: {job}"
                if how == "after-each":
                    assert job["params"] == before[0]["params"], f"{job} is --{how} {before}"
                yield f"jobs with --{how}"


STORIES = [Plain, Edits, Plain, Preemption, Hook, Plain, Search, Plain, Hook, Pipeline]
