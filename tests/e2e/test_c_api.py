"""libberth as a C user meets it: installed, and found through pkg-config."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from rig import BUILD, REPO

FAILURES = r"""
#include <berth.h>
#include <cstdio>

int main()
{
    const char *greedy[] = {"gpu-mem=100G", nullptr}, *held[] = {"hold", nullptr};
    const char *command[] = {"false", nullptr};
    berth_error error;
    berth_id id;
    berth *client = berth_open(nullptr);
    int status = berth_submit(client, greedy, command, &id, &error);
    std::printf("%d %d %s\n", status, error.refused, error.message);
    berth_submit(client, held, command, &id, nullptr);
    std::printf("%d\n", berth_wait(client, id.text, 0, nullptr) == BERTH_UNFINISHED);
    berth_release(client, id.text, nullptr);
    std::printf("%d\n", berth_wait(client, id.text, -1, nullptr) == BERTH_FAILED);
    const char *more[] = {"reason=exit", "start-at=+1h", nullptr};
    const char *urgent[] = {"priority=1", nullptr};
    std::printf("%d", berth_retry_with(client, "last", more, nullptr));
    std::printf("%d", berth_edit(client, "last", urgent, nullptr));
    std::printf("%d\n", berth_requeue(client, "last", nullptr, nullptr));
    std::printf("%d\n", berth_results(client, "99", "loss", 0, nullptr) == nullptr);
    berth_close(client);
}
"""

# Makes the call that its arguments name, and prints the result and any error. "NULL" is a null.
CALL = r"""
#include <berth.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *call = argv[1], *text = strcmp(argv[2], "NULL") ? argv[2] : NULL;
    const char *options[] = {"gpus=0", NULL};
    int flags = argc > 3 ? atoi(argv[3]) : 0, result = -1;
    struct berth_error error = {0, ""};
    struct berth_id id = {""};
    struct berth *client = berth_open(&error);
    char *page = NULL;
    if (!strcmp(call, "submit_file"))
        result = berth_submit_file(client, options, text, &id, &error);
    else if (!strcmp(call, "remove"))
        result = berth_remove(client, text, flags, &error);
    else if (!strcmp(call, "remove_older_than"))
        result = berth_remove_older_than(client, text, flags, &error);
    else if (!strcmp(call, "pause"))
        result = berth_pause(client, text, &error);
    else if (!strcmp(call, "resume"))
        result = berth_resume(client, text, &error);
    else if (!strcmp(call, "results_with") || !strcmp(call, "report_with")) {
        const char *ids[] = {text, "2", NULL}, *const *given = (const char *const *)argv + 3;
        page = strcmp(call, "report_with") ? berth_results_with(client, ids, given, &error)
                                           : berth_report_with(client, ids, given, &error);
        result = page ? 0 : -1;
    } else if (!strcmp(call, "jobs_with"))
        result = -!(page = berth_jobs_with(client, text, (const char *const *)argv + 3, &error));
    else if (!strcmp(call, "logs"))
        result = -!(page = berth_logs(client, text, flags, NULL, &error));
    else if ((page = berth_report(client, text, argc > 4 ? argv[4] : NULL, flags, &error)))
        result = 0;
    printf("%d %d %s%s%s", result, error.refused, error.message, id.text, page ? page : "");
    free(page);
    berth_close(client);
    return 0;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    return folder


def build(berth, prefix, *arguments):
    env = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = shlex.split(berth.run("pkg-config", "--cflags", "--libs", "berth", env=env).stdout)
    if found := re.search(r"BERTH_SANITIZE:STRING=(.+)", (BUILD / "CMakeCache.txt").read_text()):
        flags.append(f"-fsanitize={found[1]}")
    berth.run(*arguments, "-Wall", "-Wextra", "-Wpedantic", "-Werror", *flags, "-o", "program")
    return berth.cwd / "program"


def test_the_example_runs_a_sweep(berth, prefix):
    program = build(berth, prefix, "cc", "-std=c99", REPO / "examples/sweep.c")
    trials = json.loads(berth.run(program).stdout)
    assert [trial["metrics"]["loss"] for trial in trials] == [0.1, 0.2, 0.3]


def test_failures_reach_a_cplusplus_caller(berth, prefix):
    (berth.cwd / "failures.cc").write_text(FAILURES)
    refusal, *checks = berth.run(build(berth, prefix, "c++", "failures.cc")).stdout.splitlines()
    assert refusal.startswith("-1 1 ") and "100" in refusal
    assert checks == ["1", "1", "00-1", "1"]


@pytest.fixture
def call(berth, prefix):
    """Make one C call. Return its result and its output, or check that it is refused."""
    (berth.cwd / "call.c").write_text(CALL)
    program = build(berth, prefix, "cc", "-std=c99", "call.c")

    def call(*arguments, refused=None):
        result, was_refused, text = berth.run(program, *arguments).stdout.split(" ", 2)
        if refused:
            assert (result, was_refused) == ("-1", "1") and refused in text, text
        return int(result), text

    return call


def test_a_file_of_commands_and_its_report(berth, call):
    (berth.cwd / "jobs.txt").write_text("echo loss: 1\necho loss: 2\n")
    call("submit_file", "missing.txt", refused="missing.txt")
    call("submit_file", "NULL", refused="no command")
    assert call("submit_file", "jobs.txt") == (0, "1")
    berth("wait", 1)
    assert [(job["metrics"]["loss"], job["gpus"]) for job in berth.jobs()] == [(1, []), (2, [])]
    page = berth("report", 1, "--max", "loss", "-o", "-").stdout
    assert call("report", 1, 1, "loss") == (0, page)
    assert call("report", 1) == (0, berth("report", 1, "-o", "-").stdout)
    call("report", 1, 0, "lost", refused="so far are: loss")
    call("report", 9, refused="no job 9")


def test_several_sweeps_are_averaged_and_filtered(berth, call):
    for seed in (1, 2):
        berth("sweep", "x=1,2,3", f"seed={seed}", "--", "echo", "loss: {x}{seed}")
    options = ["max=loss", "last", "mean-over=seed", "where=x=1", "where=x=2.0"]
    flags = [f"--{option}" for option in options]
    groups = json.loads(call("results_with", 1, *options)[1])
    assert [group["metrics"]["loss"] for group in groups] == [21.5, 11.5]
    assert groups == berth.json("results", 1, 2, *flags)
    assert call("report_with", 1, *options) == (0, berth("report", 1, 2, *flags, "-o", "-").stdout)
    assert json.loads(call("results_with", 1, *options, "top=1")[1]) == groups[:1]
    call("report_with", 1, "top=1", refused="takes no top")
    call("results_with", 1, "best=1", refused="the options are")
    call("results_with", 1, "min", refused="min=METRIC")
    call("report_with", "NULL", refused="at least one")


def test_filters_and_the_tail_of_a_log(berth, call):
    berth.finish(berth.sweep("n=0,1", "--", "sh", "-c", "echo a; echo b; exit {n}"))
    assert [job["id"] for job in json.loads(call("jobs_with", "NULL", "reason=exit")[1])] == ["1.2"]
    call("jobs_with", "1", "colour=red", refused="the options are state=STATE")
    call("jobs_with", "1", "state", refused="the states are")
    assert (call("logs", "1.1", -1), call("logs", "1.1", 1)) == ((0, "a\nb\n"), (0, "b\n"))
    call("logs", "1", 1, refused="name one of its jobs, such as 1.1")
    call("logs", "NULL", 1, refused="id")


def test_removing(berth, call):
    script = "echo hi; mkdir -p {berth.dir}"
    jobs = [berth.finish(berth.submit("--", "sh", "-c", script)) for _ in range(4)]
    running, _ = berth.start_job()
    call("remove", running, refused="is running")
    call("remove", 9, refused="no job 9")
    call("remove", "NULL", refused="not a job id")
    call("remove", 1, 2, refused="unknown flags")
    call("remove_older_than", "0s", 2, refused="unknown flags")
    call("remove_older_than", "30", refused="needs a unit")
    call("remove_older_than", "NULL", refused="needs a duration")
    assert call("remove_older_than", "1h") == (0, "") and len(berth.jobs()) == 5
    assert call("remove", 1) == call("remove", 2, 1) == (0, "")
    assert call("remove_older_than", "0s", 1) == (2, "")
    assert berth.states() == ["running"]
    assert not any(Path(job["log"]).exists() for job in jobs)
    assert [Path(job["folder"]).exists() for job in jobs] == [True, False, False, False]


def test_pausing(berth, call):
    call("pause", "9", refused="does not name one GPU")
    call("resume", "", refused="does not name one GPU")
    assert call("pause", "1,3") == call("resume", "3") == (0, "")
    assert [gpu["state"] for gpu in berth.json("gpus")] == ["ok", "paused", "ok", "ok"]
    assert call("pause", "NULL") == (0, "")
    assert call("resume", "1") == (1, "")
    job = berth.submit("--", "true")
    assert "paused" in berth.why(job)
    assert call("resume", "NULL") == (0, "")
    assert berth.finish(job)["state"] == "done"


def test_the_library_exports_what_the_header_declares(berth, prefix):
    listing = berth.run("nm", "-D", "--defined-only", "-j", prefix / "lib/libberth.so").stdout
    exported = {name for name in listing.split() if not name.startswith(("berth_private_", "_"))}
    assert exported == set(re.findall(r"(berth_\w+)\(", (prefix / "include/berth.h").read_text()))
