"""Runs the recipes of docs/guides/recipes.md, as they are written there, with the real packages."""

import csv
import importlib.util
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from isolation import Host
from rig import GIB, REPO, until

pytestmark = pytest.mark.slow

GUILD_SCRIPT = """\
import subprocess

lr = 1.0
info = subprocess.check_output(["puppet", "info"], text=True)
print("loss:", 2 * lr)
print("share:", info.split("total=")[1])
"""

OPTUNA_MODEL = """\
import os, subprocess

def objective(trial):
    info = subprocess.check_output(["puppet", "info"], text=True)
    trial.set_user_attr("total", int(info.split("total=")[1]))
    trial.set_user_attr("job", os.environ["BERTH_JOB_ID"])
    return trial.suggest_float("lr", 0, 1) ** 2
"""

OPTUNA_REPORT = """\
import json, optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

study = optuna.load_study(study_name="lr", storage=JournalStorage(JournalFileBackend("study.log")))
print(json.dumps([trial.user_attrs for trial in study.trials if trial.value is not None]))
"""

TORCH_SCRIPT = """\
import os, subprocess, sys
import torch, torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(float(sys.argv[2]))
dist.all_reduce(total)
gpu = os.environ["CUDA_VISIBLE_DEVICES"].split(",")[int(os.environ["LOCAL_RANK"])]
with open("ranks", "a") as ranks:
    ranks.write(f"{gpu} {os.environ['MASTER_PORT']} {total:.2f}\\n")
subprocess.run(["puppet", "await=gate"])
"""


def recipe(title, language):
    manual = (REPO / "docs/guides/recipes.md").read_text()
    return re.search(rf"^## {title}$.*?^```{language}\n(.*?)^```", manual, re.M | re.S)[1]


def require(rig, program, cure):
    """Put a program of the caller's PATH on the rig's."""
    path = shutil.which(program, path=f"{rig.env['PATH']}:{os.environ['PATH']}")
    if not path:
        pytest.skip(f"{program} is missing; {cure}")
    rig.env["PATH"] += f":{Path(path).parent}"


def test_staged_guild_runs_start_through_berth(berth):
    require(berth, "guild", "install guildai in a venv of its own, and put it on the PATH")
    berth.env["GUILD_HOME"] = str(berth.folder)
    (berth.cwd / "train.py").write_text(GUILD_SCRIPT)
    host = Host(berth)
    host.run("bash", "-ec", recipe("Guild AI", "sh"))
    assert berth.states() == ["done"] * 3

    runs = list(csv.DictReader(host.run("guild", "compare", "--csv", "-").stdout.splitlines()))
    assert sorted(float(run["lr"]) for run in runs) == [0.001, 0.01, 0.1]
    for run in runs:
        assert run["status"] == "completed"
        assert float(run["loss"]) == pytest.approx(2 * float(run["lr"]))
        assert 11 * GIB < float(run["share"]) <= 12 * GIB


def test_optuna_workers_share_a_study(berth):
    if not importlib.util.find_spec("optuna"):
        pytest.skip("Optuna is missing; install tests/engines/requirements-recipes.txt")
    (berth.cwd / "model.py").write_text(OPTUNA_MODEL)
    (berth.cwd / "tune.py").write_text(recipe("Optuna", "python"))
    host = Host(berth)
    host.run("bash", "-ec", recipe("Optuna", "sh"))

    trials = json.loads(host.run(sys.executable, "-c", OPTUNA_REPORT).stdout)
    assert sorted(trial["job"] for trial in trials) == [f"1.{n}" for n in range(1, 9)]
    assert all(5 * GIB < trial["total"] <= 6 * GIB for trial in trials)


def test_two_torchrun_jobs_run_at_once(berth):
    require(berth, "torchrun", "install python3-torch")
    (berth.cwd / "train.py").write_text(TORCH_SCRIPT)
    ranks = berth.cwd / "ranks"
    ranks.touch()
    host = Host(berth)
    # getaddrinfo() finds no IPv4 address at all while 127.0.0.1 is the only one.
    host.ip("address add 127.0.0.2/8 dev lo")
    # On Python 3.11, torchrun 1.13 cannot parse its own default of 0 for these two options.
    berth.env |= {"PET_REDIRECTS": "1", "PET_TEE": "1", "GLOO_SOCKET_IFNAME": "lo"}
    berth.env["TMPDIR"] = str(berth.folder)
    script = host.start("bash", "-ec", recipe("torchrun", "sh"))
    until(lambda: ranks.read_text().count("\n") == 4 or script.poll() is not None, "four ranks")
    berth.open()
    _, err = script.communicate()
    assert script.returncode == 0, err + berth.log(1)

    lines = [line.split() for line in ranks.read_text().splitlines()]
    gpus, ports, sums = map(sorted, zip(*lines, strict=True))
    assert gpus == ["0", "1", "2", "3"]
    assert len(set(ports)) == 2
    assert sums == ["0.02", "0.02", "0.20", "0.20"]
