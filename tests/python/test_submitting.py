"""What Client takes when it submits: options, a dict of parameters, cwd and dry_run."""

import enum
import logging
import os
import re
import sys
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from berth import DryRun, Refused
from berth._option_types import JobOptions, SweepOptions
from berth._options import option_table
from rig import REPO

# The flags that are no option of a job. The first three are submit_file(), wait() and dry_run.
OWN_FLAGS = {"from", "file", "wait", "dry_run", "detach", "json"}
GLOBAL_FLAGS = {"simulate", "remote", "help", "version"}


@pytest.mark.parametrize(("command", "hints"), [("submit", JobOptions), ("sweep", SweepOptions)])
def test_the_options_are_the_command_lines(rig, command, hints):
    listed = re.findall(r"^  (?:-\w, )?--([\w-]+)", rig(command, "--help").stdout, re.MULTILINE)
    flags = {name.replace("-", "_") for name in listed} - OWN_FLAGS - GLOBAL_FLAGS
    assert {key.rstrip("_") for key in option_table(command)} == flags
    assert hints.__optional_keys__ == set(option_table(command))


def test_the_type_hints_are_current(rig):
    rig.run(sys.executable, REPO / "scripts/write-option-types", "fresh.py")
    kept = (REPO / "python/berth/_option_types.py").read_text()
    assert (rig.cwd / "fresh.py").read_text() == kept, "run scripts/write-option-types"


def test_options_take_python_values(rig, client):
    id = client.submit(
        ["true"],
        idle_timeout=90,
        timeout=timedelta(hours=1),
        grace=np.int64(3),
        gpus=np.float32(0.1),
        devices=np.arange(2),
        hold=np.True_,
        peers=np.False_,
        name=Path("a/b"),
        retries=None,
    )
    assert rig.show(id)["options"] == [
        *("idle-timeout=90s", "timeout=3600.0s", "grace=3s"),
        *("gpus=0.1", "devices=0,1", "hold", "name=a/b"),
    ]


class Size(enum.Enum):
    SMALL = "s"
    LARGE = 2


def test_each_kind_of_value_in_a_dict(client):
    cases = [
        ([1, -2.5, 1e-5, 10**20, float("inf")], ["1", "-2.5", "1e-05", str(10**20), "inf"]),
        ((Decimal("1.10"), Fraction(1, 4)), ["1.10", "0.25"]),
        (range(3), ["0", "1", "2"]),
        (range(10, 0, -4), ["10", "6", "2"]),
        (range(5, 6), ["5"]),
        ((n * n for n in (2, 3)), ["4", "9"]),
        ({10, 9, 100}, ["9", "10", "100"]),
        ({1, "auto"}, ["auto", "1"]),
        (date(2024, 2, 29), ["2024-02-29"]),
        (Size, ["s", "2"]),
        (7, ["7"]),
        ("a,b", ["a,b"]),
        ("range:1:4", ["range:1:4"]),
        (Path("a,b/c"), ["a,b/c"]),
        ([True, "auto"], ["true", "auto"]),
        ([[64, 64], (1,), {"a": Path("b")}], ["[64,64]", "[1]", '{"a":"b"}']),
        (np.array([0.1, 0.25], dtype=np.float32), ["0.1", "0.25"]),
        (np.arange(4).reshape(2, 2), ["[0,1]", "[2,3]"]),
        ([[np.float32(0.1), np.True_]], ["[0.1,true]"]),
        (np.array(["x", "y,z"]), ["x", "y,z"]),
        (np.array(3), ["3"]),
        (np.float64(0.5), ["0.5"]),
    ]
    for values, texts in cases:
        plan = client.sweep({"x": values}, ["true"], dry_run=True)
        assert plan.commands == [["true", f"--x={text}"] for text in texts]


def test_text_in_a_dict_arrives_byte_for_byte(client):
    texts = ["a,b", "uniform:0:1", "{y}", "[", "\",'x',", " ", "", "@f", "\U0001f480\\udc80\n"]
    texts.append(os.fsdecode(b"\xff"))
    id = client.sweep({"x": texts, "y": 1}, ["sh", "-c", 'printf %s "$0"', "{x}"], gpus=0)
    assert client.wait(id)
    assert [client.logs(job.id) for job in client.jobs(id)] == texts


def test_booleans_are_a_switch_and_none_is_left_out(client):
    def arguments(params, **options):
        plan = client.sweep(params, ["true"], dry_run=True, **options)
        return [" ".join(command[1:]) for command in plan.commands]

    assert arguments({"amp": [False, True], "n": [None, 1]}) == [
        "",
        "--n=1",
        "--amp",
        "--amp --n=1",
    ]
    assert arguments({"amp": np.array([True, False])}) == ["--amp", ""]
    assert arguments({"amp": False}, pass_="hydra")[0].startswith("amp=false ")


def test_a_dict_and_words_name_the_same_trials(client):
    assert client.wait(client.sweep(["lr=0.1,0.01", "seed=1,2"], ["true"], gpus=0))
    params = {"lr": [0.1, 0.01], "seed": range(1, 4)}
    plan = client.sweep(params, ["true"], skip_done=True, dry_run=True)
    assert plan.params == [{"lr": "0.1", "seed": "3"}, {"lr": "0.01", "seed": "3"}]
    assert client.sweep({"lr": 0.1, "seed": 1}, ["true"], skip_done=True, dry_run=True).size == 0


def test_a_huge_range_is_sampled_and_the_seed_is_logged(client, caplog):
    caplog.set_level(logging.INFO, "berth")
    drawn = client.sweep({"n": range(10**15)}, ["true"], max_trials=3, dry_run=True)
    seed = int(re.search(r"--sample-seed (\d+)", caplog.text)[1])
    options = {"max_trials": 3, "sample_seed": seed, "dry_run": True}
    assert drawn.size == 3 and client.sweep({"n": range(10**15)}, ["true"], **options) == drawn


def test_a_bad_dict_is_refused_by_name(client):
    for params, kind, told in [
        ({}, Refused, "needs a parameter"),
        ({"x": []}, Refused, "'x': it has no values"),
        ({"x": range(0)}, Refused, "'x': it has no values"),
        ({"x": [True, True]}, Refused, "'x': it repeats"),
        ({"x": "a\0b"}, Refused, "'x': .*NUL"),
        ({"--x": 1}, Refused, "'--x': the name begins with a dash"),
        ({"a=b": 1}, Refused, "'a=b': the name holds"),
        ({"x": [object()]}, TypeError, "'x': a value of type object"),
        ({"x": {"values": [1]}}, TypeError, "'x': its values go in a list"),
        ({1: [1]}, TypeError, "must be a string"),
    ]:
        with pytest.raises(kind, match=told):
            client.sweep(params, ["true"])
    assert client.jobs() == []


def test_a_dry_run_queues_nothing(client):
    assert client.submit(["echo", "hi"], dry_run=True) == DryRun(1, 1, None, [["echo", "hi"]], [{}])
    plan = client.sweep({"n": range(10**7)}, ["true"], dry_run=True)
    assert (plan.size, plan.at_once, plan.limited_by) == (10**7, 4, "GPUs")
    assert len(plan.commands) == 10_000 and client.jobs() == []


@pytest.fixture
def project(rig):
    folder = rig.cwd / "my project"
    folder.mkdir()
    (folder / "where").write_text(
        f"#!{sys.executable}\nimport os; print(os.getcwd(), os.environ['PWD'], sep='\\n')"
    )
    (folder / "where").chmod(0o755)
    return folder


def test_jobs_run_in_cwd_and_the_caller_stays(rig, client, project):
    (rig.cwd / "jobs.txt").write_text("./where\n")
    (rig.cwd / "trials.csv").write_text("x\n1\n")
    for id in (
        client.submit(["./where"], cwd=project),
        client.submit_file("jobs.txt", cwd="my project/"),
        client.sweep(["@trials.csv"], ["./where"], cwd=Path("my project")),
    ):
        assert client.wait(id) and client.logs(id).splitlines() == [str(project)] * 2
    assert Path.cwd() == rig.cwd and "PWD" not in os.environ
    with pytest.raises(Refused, match="not found"):
        client.submit(["./where"])


def test_history_and_snapshots_follow_cwd(rig, client, project):
    id = client.sweep({"x": 1}, ["./where"], cwd=project, snapshot=True, hold=True)
    (project / "where").write_text("#!/bin/sh\nexit 1")
    client.release(id)
    assert client.wait(id)
    folder, variable = client.logs(id).splitlines()
    assert folder == variable and re.search("/snapshots/.*/my project$", folder)
    assert rig("sweep", "--skip-done", "x=1", "--", "./where", cwd=project).stdout == ""


def test_cwd_serves_a_caller_whose_folder_has_gone(rig, client, project):
    (rig.cwd / "gone").mkdir()
    os.chdir("gone")
    (rig.cwd / "gone").rmdir()
    with pytest.raises(Refused, match="no longer exists"):
        client.submit(["true"])
    assert client.wait(client.submit(["./where"], cwd=project))


def test_a_bad_cwd_gets_one_message(client, project):
    for cwd, cause in [("nope", "No such"), ("", "No such"), (project / "where", "Not a dir")]:
        with pytest.raises(Refused, match=f"^cannot run jobs in '{cwd}': {cause}.*; set cwd"):
            client.submit(["./where"], cwd=cwd)
    assert client.jobs() == []


def test_shards_divide_a_sweep_and_a_file(client):
    plans = [client.sweep({"n": range(5)}, ["true"], shard=f"{k}/2", dry_run=True) for k in (1, 2)]
    assert sorted(int(trial["n"]) for plan in plans for trial in plan.params) == list(range(5))
    Path("lines").write_text("true\n")
    assert [client.submit_file("lines", shard=f"{k}/2") for k in (0, 1)] == ["1", ""]
    with pytest.raises(Refused, match="divides a batch"):
        client.submit(["true"], shard="1/2")
