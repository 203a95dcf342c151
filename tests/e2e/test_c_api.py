"""libberth as a C user meets it: installed, and found through pkg-config."""

import json
import re
import shlex
import subprocess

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
    std::printf("%d\n", berth_results(client, "99", "loss", 0, nullptr) == nullptr);
    berth_close(client);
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
    assert checks == ["1", "1", "1"]


def test_the_library_exports_what_the_header_declares(berth, prefix):
    listing = berth.run("nm", "-D", "--defined-only", "-j", prefix / "lib/libberth.so").stdout
    exported = {name for name in listing.split() if not name.startswith(("berth_private_", "_"))}
    assert exported == set(re.findall(r"(berth_\w+)\(", (prefix / "include/berth.h").read_text()))
