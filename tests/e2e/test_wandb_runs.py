"""Metrics that a job reports only to W&B. The jobs copy what the real package once wrote."""

import csv
import io

import pytest
from rig import REPO, until

SAMPLES = REPO / "tests/unit/logfiles/samples/wandb"
SAMPLE = SAMPLES / "run-0.32.0.wandb"
CPU = ["--gpus", 0]
LOSS = [(0, 2), (1, 1), (10, 0.25)]

START = """
run=$BERTH_JOB_DIR/wandb/offline-run-$BERTH_ATTEMPT
mkdir -p $run; ln -sfn $run $BERTH_JOB_DIR/wandb/latest-run
"""
LOG = f"{START} cp {SAMPLE} $run/run-a.wandb\n"
FOOTER = r"printf 'wandb: Run summary:\nwandb: train/loss 0.3\nwandb:   +8 ...\n'"


def curve(berth, name, *source):
    rows = csv.DictReader(io.StringIO(berth("metrics", "--csv", *source).stdout))
    return [(int(row["step"]), float(row["value"])) for row in rows if row["metric"] == name]


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_a_saved_run_is_read(berth, sample):
    assert curve(berth, "train/loss", "--from", sample) == LOSS
    assert curve(berth, "test.acc", "--from", sample) == [(0, 0.75)]


def test_a_run_in_the_jobs_folder_is_read_and_its_printed_summary_is_not(berth):
    job = berth.finish(berth.submit(*CPU, "--", "sh", "-c", LOG + FOOTER))
    assert job["metrics"] == {
        "epoch": 1,
        "acc": 0.5,
        "train/loss": 0.25,
        "val.top.é": -1,
        **dict.fromkeys(["inf", "nan", "low.inf"]),
        "eval.count": 3,
        "a.b": 1e-5,
        "best": 0.95,
        "acc.max": 0.9,
        "test.acc": 0.75,
        "test.f1": 0.5,
    }
    assert not job["message"]


def test_a_run_elsewhere_is_read_as_it_grows(berth):
    script = f"""mkdir -p wandb/offline-run-1; cd wandb; ln -s offline-run-1 latest-run
        head -c 2000 {SAMPLE} > latest-run/run-a.wandb; (cd ..; puppet await=gate)
        tail -c +2001 {SAMPLE} >> latest-run/run-a.wandb"""
    job = berth.submit(*CPU, "--metrics-from", "wandb/latest-run", "--", "sh", "-c", script)
    until(lambda: curve(berth, "train/loss", job) == LOSS[:2])
    berth.open("gate")
    assert not berth.finish(job)["message"]
    assert curve(berth, "train/loss", job) == LOSS


def test_a_retried_job_has_only_its_new_run(berth):
    job = berth.submit(*CPU, "--retries", 1, "--", "sh", "-c", LOG + "[ $BERTH_ATTEMPT = 2 ]")
    stats = berth.finish(job)["metric_stats"]
    assert (stats["train/loss"]["count"], stats["best"]["count"]) == (3, 1)
    assert not [name for name in stats if name.startswith("run")]


def test_a_logged_metric_stops_a_trial_early(berth):
    script = f"""if [ {{x}} = 1 ]; then for i in 1 2 3; do echo train/loss: 0.0$i; done; exit; fi
        {LOG} echo train/loss: 0.001; puppet await=gate"""
    options = ["--max-parallel", 1, "--stop-early", "train/loss:min"]
    berth.sweep(*CPU, *options, "x=1,2", "--", "sh", "-c", script)
    metrics = berth.reach("1.2", "pruned")["metrics"]
    assert (metrics["train/loss"], metrics["printed train/loss"]) == (0.25, 0.001)
