"""The filters of `berth ls`, and `berth logs --tail`."""

import re

import pytest
from rig import until

CPU = ("--gpus", "0")


def ids(berth, *options):
    """The table and the JSON must agree wherever both list jobs."""
    listed = [job["id"] for job in berth.json("ls", *options)]
    assert re.findall(r"^[\d.]+", berth("ls", *options).stdout, re.M) == listed
    return listed


def test_filters_find_the_trials_inside_batches(berth):
    script = "case $0 in 2) exit 3;; 4) kill -9 $$;; esac"
    berth.finish(
        berth.sweep(*CPU, "--name", "grid", "n=range:1:5", "--", "sh", "-c", script, "{n}")
    )
    berth.finish(berth.submit(*CPU, "--name", "a,b", "--", "false"))
    berth.submit("--hold", "--name", "a", "--", "true")
    assert ids(berth, "--state", "failed") == ["1.2", "1.4", "2"]
    assert ids(berth, "--state", "held,done") == ["1.1", "1.3", "1.5", "3"]
    assert ids(berth, "--reason", "exit") == ["1.2", "2"]
    assert ids(berth, "1", "--reason", "lost", "--reason", "signal") == ["1.4"]
    assert ids(berth, "--name", "grid", "--reason", "exit") == ["1.2"]
    assert ids(berth, "--name", "a,b") == ["2", "3"]
    assert ids(berth, "1.1", "--state", "failed") == ids(berth, "1", "--name", "a") == []
    assert re.findall(r"^\d\S*", berth("ls", "--name", "grid").stdout, re.M) == ["1"]
    assert "no recent jobs that match; --all" in berth("ls", "--state", "pruned").stderr


def test_filters_pass_over_jobs_that_have_not_started(berth):
    batch = berth.sweep("--hold", "n=range:1:50000000", "--", "true")
    berth("cancel", f"{batch}.7", f"{batch}.49999999")
    assert ids(berth, "--state", "cancelled,failed") == ["1.7", "1.49999999"]
    assert ids(berth, batch, "--reason", "gpu-memory") == []


def test_a_filter_reads_on_through_pages_without_a_match(berth):
    batch = berth.sweep("--hold", "n=range:1:2500", "--", "true")
    berth("cancel", *(f"{batch}.{n}" for n in range(1, 1201)))
    assert ids(berth, "--state", "held") == [f"{batch}.{n}" for n in range(1201, 2501)]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--state=done,fail", "no state 'fail'; the states are held, queued, running, done, fail"),
        ("--state=", "cancelled and pruned"),
        ("--reason=oom", "no reason 'oom'; the reasons are exit, signal, gpu-memory"),
        ("--name=", "is empty"),
    ],
)
def test_a_wrong_filter_is_refused(berth, option, message):
    assert message in berth("ls", option, code=2).stderr


def test_the_tail_is_the_last_lines_as_a_terminal_would_leave_them(berth):
    job = berth.finish(berth.submit(*CPU, "--", "echo"))
    bar = b"".join(b"\r%d%%" % n for n in range(40000))
    for content, lines, expected in [
        (b"a\nb\nc\n", 2, b"b\nc\n"),
        (b"a\nb\nc", 2, b"b\nc"),
        (b"a\nb\n", 0, b""),
        (b"\n\na\0\xff\n\n", 9, b"\n\na\0\xff\n\n"),
        (b"", 1, b""),
        (b"a\r\nb\r\n", 1, b"b\r\n"),
        (b"a\nb\n" + bar + b"\nc\n1%\r2%\r", 4, b"b\n39999%\nc\n2%\r"),
        (b"a\n" + b"x" * 200000 + b"\nb\n", 2, b"x" * 200000 + b"\nb\n"),
    ]:
        with open(job["log"], "wb") as log:
            log.write(content)
        options = {"encoding": None, "errors": None}
        assert berth("logs", job["id"], "--tail", lines, **options).stdout == expected
    assert "--tail" in berth("logs", job["id"], "--tail", "-1", code=2).stderr


def test_the_tail_of_a_huge_log_reads_only_its_end(berth):
    job = berth.finish(berth.submit(*CPU, "--", "echo"))
    with open(job["log"], "wb") as log:
        log.seek(1 << 40)
        log.write(b"\nlast\n")
    assert berth.log(job["id"], "-n", "1") == "last\n"


def test_tails_of_attempts_batches_and_a_followed_log(berth):
    script = "echo start; echo attempt $BERTH_ATTEMPT; exit 1"
    job = berth.finish(berth.submit(*CPU, "--retries", "1", "--", "sh", "-c", script))["id"]
    assert berth.log(job, "--tail", "1", "--attempt", "1") == "attempt 1\n"
    batch = berth.finish(berth.sweep(*CPU, "n=1,2", "--", "printf", r"x\n{n}"))["id"]
    assert berth.log(batch, "--tail", "1") == f"==> {batch}.1 <==\n1\n==> {batch}.2 <==\n2"

    script = r"printf 'a\nb\n'; puppet await=gate; printf 'c\nd\n'"
    job = berth.submit(*CPU, "--", "sh", "-c", script)
    until(lambda: berth.log(job) == "a\nb\n", "the first lines")
    follower = berth.start("berth", "logs", "-f", "--tail", "1", job)
    assert follower.stdout.readline() == "b\n"
    berth.open()
    assert follower.stdout.read() == "c\nd\n"
