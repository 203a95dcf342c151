"""Reads what the real wandb package logs, offline and in a network namespace of its own."""

import importlib.util
import json
import sys

import pytest
from isolation import Host

pytestmark = pytest.mark.slow

# The histograms make a record of several blocks. The worse trial would never end by itself.
SCRIPT = """\
import os, signal, sys

os.environ["WANDB_DIR"] = os.environ["BERTH_JOB_DIR"]
import wandb

x = float(sys.argv[1])
run = wandb.init()
histogram = wandb.Histogram(np_histogram=(list(range(64)), list(range(65))))
run.log({f"gradients/{i}": histogram for i in range(400)}, commit=False)
for epoch in range(3):
    run.log({"val": {"loss": x / 2**epoch}, "done": epoch == 2})
if x > 1:
    signal.pause()
run.summary["test/acc"] = 0.9
run.finish()
"""


def test_a_sweep_ranks_and_prunes_by_what_is_only_logged(berth):
    if not importlib.util.find_spec("wandb"):
        pytest.skip("wandb is missing; install tests/engines/requirements-recipes.txt")
    (berth.cwd / "train.py").write_text(SCRIPT)
    berth.env |= {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_X_TRANSACTION_LOG_FLUSH_INTERVAL": "1",
    }
    options = ["--gpus", 0, "--max-parallel", 1, "--stop-early", "val.loss:min"]
    command = [*Host(berth).enter, sys.executable, "train.py", "{x}"]
    berth.sweep(*options, "x=1,2", "--", *command)

    best = berth.finish("1.1")
    assert best["metrics"] == {"val.loss": 0.25, "test/acc": 0.9}
    assert not best["message"]
    assert berth.reach("1.2", "pruned")["metrics"] == {"val.loss": 0.5}


def test_a_files_search_reaches_wandb_config_and_its_best_command_repeats_that(berth):
    if not importlib.util.find_spec("wandb"):
        pytest.skip("wandb is missing; install tests/engines/requirements-recipes.txt")
    (berth.cwd / "train.py").write_text(
        "import wandb\n"
        "run = wandb.init(config={'n': 100})\n"
        "run.log({'loss': abs(run.config.n - 3)})\n"
        "open('seen', 'w').write(str(run.config.n))\n"
    )
    sweep = {
        "method": "bayes",
        "metric": {"name": "loss"},
        "parameters": {"n": {"values": [3, 5]}},
        "command": [*map(str, Host(berth).enter), sys.executable, "train.py"],
    }
    (berth.cwd / "sweep.yaml").write_text(json.dumps(sweep))
    berth.env["WANDB_ERROR_REPORTING"] = "false"
    printed = berth("sweep", "--file", "sweep.yaml", "--gpus", 0).stdout.splitlines()
    assert printed[-2].startswith("best: loss 0 in")
    (berth.cwd / "seen").unlink()
    berth.run("sh", "-c", printed[-1], env={"WANDB_MODE": "offline"})
    assert (berth.cwd / "seen").read_text() == "3"
