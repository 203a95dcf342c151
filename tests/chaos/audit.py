"""The promises that hold for every job, whichever story it is part of."""

import collections
from pathlib import Path

from rig import GIB, RESERVE, outcomes, until

from chaos.diary import exit_code

CAPACITY = 24 * GIB - RESERVE
FREE_OF_CHARGE = {"restarted", "preempted", "requeued"}
FAILURES = {"exit", "signal", "lost"}


def option(record, name):
    """Return the values that a job or an attempt has for an option."""
    return [it.partition("=")[2] for it in record["options"] if it.partition("=")[0] == name]


def edits_of(record):
    return "".join(sorted(it.partition("=")[2] for it in option(record, "env")))


def value_of(job):
    return job["command"][2]


def audit_course(job, *, reruns, requeues, may_be_cancelled):
    """Nothing is lost or run twice: each attempt has a cause, and the last one decides the job."""
    history = outcomes(job)
    allowed = {"done", *FAILURES, *FREE_OF_CHARGE, *["cancelled"] * may_be_cancelled}
    assert set(history) <= allowed, f"an attempt ended without cause: {job}"
    assert history.count("requeued") <= requeues, f"a job was requeued unasked: {job}"
    blameless = FREE_OF_CHARGE | {"lost"} if job["dask"] else FREE_OF_CHARGE
    retries = left = int(*option(job, "retries"))
    for outcome in history[:-1]:
        if outcome in FAILURES - blameless and left:
            left -= 1
        elif outcome not in blameless:
            reruns, left = reruns - 1, retries
    assert reruns >= 0, f"a job ran again unasked: {job}"

    end = job["reason"] or job["state"]
    if end == "cancelled":
        assert may_be_cancelled, f"a job was cancelled unasked: {job}"
    elif end == "dependency":
        assert option(job, "after") + option(job, "after-each"), f"a job was lost: {job}"
    else:
        assert history[-1:] == [end], f"a job did not end as its last attempt did: {job}"
    if end == "exit" and not (job["dask"] and "lost" in history):
        assert left == 0, f"a retry was lost: {job}"


def audit_reports(job, diary):
    """Nothing is misreported: each attempt had what berth says, and ended as berth says."""
    value = value_of(job)
    assert job["params"].get("x", value) == value, job
    for number, attempt in enumerate(job["history"], 1):
        assert attempt["card_refusals"] == 0, f"a card was booked twice: {job}"
        if attempt["outcome"] == "preempted":
            assert option(attempt, "preemptible"), f"a job gave way that need not: {job}"
        if attempt["outcome"] in ("done", "exit"):
            trace = diary.traces.get((job["id"], number))
            assert trace and trace.events == {"started", "ended"}, f"{trace} is reported as {job}"
            assert attempt["exit_code"] == exit_code(value), f"an exit code is wrong: {job}"
            assert (attempt["outcome"] == "done") == (attempt["exit_code"] == 0), job
            if attempt["log"]:
                lines = Path(attempt["log"]).read_text().splitlines()
                assert lines.count(f"loss: {value}") == 1, f"{lines} is the log of {job}"
    if job["state"] == "done" and job["log"]:
        assert job["metrics"] == {"loss": int(value)}, f"a metric is wrong: {job}"

    previous = -1
    for _, attempt, trace in diary.attempts([job]):
        assert trace.first > previous, f"two attempts of a job ran at once: {job}"
        previous = trace.last
        if "stopped" in trace.events:
            assert attempt["outcome"] != "signal", f"berth's stop counts as a failure: {job}"
        reported = {
            "value": value,
            "host": attempt["host"] if job["dask"] else "",
            "gpus": ",".join(map(str, attempt["gpus"])),
            "edits": edits_of(attempt),
        }
        assert trace.had in (reported, {}), f"an attempt that had {trace.had} is reported as {job}"


def audit_bookings(jobs, diary):
    """No double booking: the attempts that were alive together fitted on their GPUs."""
    changes = []
    for job, attempt, trace in diary.attempts(jobs):
        # An auto job's grant changes as it runs, but it is never nothing.
        share = option(attempt, "gpu-mem")
        size = CAPACITY if not share else 1 if share == ["auto"] else attempt["gpu_mem"]
        for gpu in attempt["gpus"]:
            place = attempt["host"], gpu
            changes += [(trace.first, size, place, job), (trace.last + 0.5, -size, place, job)]
    booked = collections.Counter()
    for _, size, place, job in sorted(changes, key=lambda change: change[0]):
        booked[place] += size
        assert booked[place] <= CAPACITY, f"GPU {place} was full when this job started: {job}"


def audit_jobs(jobs, diary):
    known = {(job["id"], number + 1) for job in jobs for number in range(job["attempts"])}
    # A head does not record a start that it hears of only after the job was cancelled.
    cancelled = [job for job in jobs if job["dask"] and job["state"] == "cancelled"]
    known |= {(job["id"], job["attempts"] + 1) for job in cancelled}
    assert not (unknown := diary.traces.keys() - known), f"attempts are not on record: {unknown}"
    for job in jobs:
        audit_reports(job, diary)
    audit_bookings(jobs, diary)


def audit_machine(berth):
    """Ended means gone: nothing is left of the jobs."""
    assert all(gpu["jobs"] == [] and gpu["memory_used"] == 0 for gpu in berth.json("gpus"))
    berth("daemon", "stop")
    until(
        lambda: set(berth.processes()) <= {it.pid for it in berth.children}, "every process's end"
    )
    berth("daemon", "start")
    left = [*berth.runtime.glob("*/*.socket"), *berth.runtime.glob("*/*.ledger*")]
    left += berth.store.glob("journals/*")
    assert not left, left
