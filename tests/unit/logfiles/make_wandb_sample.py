"""Has the installed wandb write samples/wandb/run-VERSION.wandb, offline.

It needs numpy and pillow. With the argument "typed", it asks for the encoding without JSON, and
writes run-typed.wandb.
"""

import math
import os
import shutil
import sys
import tempfile
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent / "samples/wandb"

# A run records the machine that it ran on, which a sample must not.
SETTINGS = {
    "MODE": "offline",
    "ERROR_REPORTING": "false",
    "HOST": "host",
    "CONSOLE": "off",
    "DISABLE_GIT": "true",
    "_DISABLE_META": "true",
    "_DISABLE_STATS": "true",
    "_DISABLE_MACHINE_INFO": "true",
}
TYPED = {"X_HISTORY_VALUE_ENCODING_TYPED": "true", "X_HISTORY_VALUE_ENCODING_JSON": "false"}


def train():
    import numpy as np
    import wandb

    image = np.zeros((2, 2, 3), dtype="uint8")
    run = wandb.init(id="sample", project="sample", config={"lr": 0.1})
    run.define_metric("acc", summary="max")
    for epoch, acc in enumerate([0.9, 0.5]):
        run.log({"train/loss": 2 - epoch, "val": {"top": {"é": -epoch}}}, commit=False)
        run.log({"acc": acc, "epoch": epoch})
    run.log({"nan": math.nan, "inf": math.inf, "low": {"inf": -math.inf}})
    run.log({"flag": True, "text": "12", "none": None, "list": [1, {"x": 2}]})
    histogram = wandb.Histogram([1, 2, 3], num_bins=2)
    run.log({"weights": histogram, "eval": {"image": wandb.Image(image), "count": 3}})
    run.log({"train/loss": 0.25}, step=10)
    run.log({"a.b": 1e-5}, step=10)
    run.summary["best"] = 0.0
    run.summary["best"] = 0.95
    run.summary["epoch"] = 7
    run.summary["test"] = {"old": 1}
    run.summary["test"] = {"acc": 0.75}
    run.summary["test"]["f1"] = 0.5
    run.summary["gone"] = 1
    del run.summary["gone"]
    run.summary["picture"] = wandb.Image(image)
    run.finish()
    return wandb.__version__


def main():
    typed = sys.argv[1:] == ["typed"]
    for name, value in (SETTINGS | (TYPED if typed else {})).items():
        os.environ[f"WANDB_{name}"] = value
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        version = train()
        SAMPLES.mkdir(exist_ok=True)
        name = f"run-{'typed' if typed else version}.wandb"
        shutil.copyfile("wandb/latest-run/run-sample.wandb", SAMPLES / name)


if __name__ == "__main__":
    main()
