"""Reading metrics: patterns, log files, curves across attempts, and `berth metrics`."""

import csv
import io
import socket
import subprocess

import pytest
from rig import REPO, until

SAMPLES = REPO / "tests/unit/logfiles/samples"
REAL_LOGS = REPO.parent / "shared/cases/logs"
CPU = ["--gpus", 0]

# The worse trial crashes once, and resumes at step 3. Each waits to be judged at that step.
RESUMING = """
for step in 1 2 3 4 5; do
    [ {x},$BERTH_ATTEMPT,$step = 5,1,3 ] && exit 1
    [ $BERTH_ATTEMPT = 2 -a $step -lt 3 ] && continue
    echo step: $step loss: $((100 - 10 * step + {x}))
done
puppet await=gate-{x}"""


def points(berth, *args):
    rows = list(csv.reader(io.StringIO(berth("metrics", "--csv", *args).stdout)))
    assert rows[0] == ["id", "metric", "step", "value"]
    return rows[1:]


def curve(berth, job, name):
    return [(int(row[2]), float(row[3])) for row in points(berth, job) if row[1] == name]


def judged(berth, job, count):
    """Wait until the daemon has had a trial's values, and so has decided whether to prune it."""
    until(lambda: berth.show(job)["metric_stats"].get("loss", {}).get("count") == count)


@pytest.mark.skipif(not REAL_LOGS.is_dir(), reason="the logs of real programs are not here")
def test_the_logs_of_real_programs_are_read(berth):
    check = REAL_LOGS.parents[1] / "tools/check_logs.py"
    assert "32 of 32" in berth.run("python", check, REAL_LOGS).stdout


def test_a_saved_log_is_read_without_a_daemon(berth):
    (berth.cwd / "a.log").write_bytes(b"\xef\xbb\xbfstep 5 loss 0.5\r\nstep 9 loss nan\r\nB is 7.5")
    assert points(berth, "--from", "a.log", "--metric", r"b=B is (\S+)") == [
        ["a.log", *row.split()]
        for row in ("step 5 5.0", "step 9 9.0", "loss 5 0.5", "loss 9 nan", "b 1 7.5")
    ]
    table = berth("metrics", "--from", "-", stdin="a: 3\na: 1\na: 2\n").stdout
    assert table.split()[-7:] == ["a", "3", "3", "2", "1", "3", "█▁▅"]
    assert not berth.processes()


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        ([], "either an id or --from"),
        (["--from", "absent.log"], "absent.log"),
        (["--from", "-", "--metric", "a=x"], "no group"),
        ([1, "--metric", "a=(x)"], "berth logs"),
    ],
)
def test_bad_use_is_explained(berth, args, hint):
    assert hint in berth("metrics", *args, code=2).stderr


def test_a_batch_has_a_curve_for_each_trial(berth):
    berth("sweep", *CPU, "x=1,2", "--", "sh", "-c", "echo step: 10 a: {x}; echo step: 20 a: 5")
    assert [row for row in points(berth, 1) if row[1] == "a"] == [
        ["1.1", "a", "10", "1.0"],
        ["1.1", "a", "20", "5.0"],
        ["1.2", "a", "10", "2.0"],
        ["1.2", "a", "20", "5.0"],
    ]
    assert berth.json("metrics", "1.2")[0]["curves"]["a"] == [[10, 2], [20, 5]]


def test_a_pattern_ranks_and_a_bad_one_queues_nothing(berth):
    command = ["x=1,3,2", "--", "echo", "we got {x}.5 points"]
    berth("sweep", *CPU, "--metric", r"s=got (\S+)", "--metric", r"t=(\d) p", *command)
    best = berth.json("results", 1, "--max", "s")[0]
    assert (best["id"], best["metrics"]) == ("1.2", {"s": 3.5, "t": 5})
    assert "2 groups" in berth("sweep", "--metric", "s=(a)(b)", *command, code=2).stderr
    assert len(berth.jobs()) == 3
    assert "matched no line" in berth("sweep", *CPU, "--metric", "s=(z)", *command).stderr


def test_a_short_name_ranks_but_is_not_shown_twice(berth):
    berth("sweep", *CPU, "x=1,2", "--", "echo", "[val] acc: {x}")
    assert berth("results", 1).stdout.count("acc") == 1
    for name in ("acc", "val acc"):
        assert berth.json("results", 1, "--max", name)[0]["id"] == "1.2"


def test_log_files_in_the_jobs_folder_are_read(berth):
    job = berth.submit(*CPU, "--", "cp", "-r", SAMPLES / "keras", "{berth.dir}")
    names = berth.finish(job)["metrics"].keys()
    assert {"val_loss", "train/epoch_loss", "validation/epoch_loss"} <= names
    assert berth.json("metrics", "--from", SAMPLES / "keras")[0]["metric_stats"].keys() == names


def test_a_growing_csv_log_stops_a_trial_early(berth):
    script = r"printf 'epoch,loss\n1,{x}\n2,{x}\n3,{x}\n4,0.' > {x}.csv; puppet await=gate"
    options = ["--metrics-from", "{x}.csv", "--stop-early", "loss:min", "--hold"]
    berth.sweep(*CPU, "--cpus", 0, *options, "x=1,2", "--", "sh", "-c", script)
    berth("release", "1.1")
    judged(berth, "1.1", 3)
    until(lambda: curve(berth, "1.1", "loss") == [(1, 1), (2, 1), (3, 1)])
    berth("release", "1.2")
    assert berth.reach("1.2", "pruned")["metrics"]["loss"] == 2


def test_a_path_for_log_files_must_be_the_trials_own_and_be_used(berth):
    sweep = ["sweep", *CPU, "a=1,2", "b=1,2", "--metrics-from"]
    assert "{berth.id}" in berth(*sweep, "runs/{a}", "--", "true", code=2).stderr
    assert "no TensorBoard, CSV or W&B log" in berth(*sweep, "runs/{a}-{b}", "--", "true").stderr


@pytest.mark.parametrize("again", ["retries", "retry"])
@pytest.mark.parametrize(
    ("second", "wanted"),
    [(3, [(1, 5), (2, 1), (3, 4)]), (2, [(1, 5), (2, 4)]), (1, [(1, 4)])],
)
def test_a_trial_is_one_curve_across_its_attempts(berth, again, second, wanted):
    script = f"""[ $BERTH_ATTEMPT = 2 ] && exec echo step: {second} loss: 4
        echo step: 1 loss: 5; echo step: 2 loss: 1; exit 1"""
    job = berth.submit(*CPU, "--retries", int(again == "retries"), "--", "sh", "-c", script)
    if berth.finish(job)["state"] == "failed":
        berth("daemon", "stop")
        berth("retry", job)
    assert berth.finish(job)["metric_stats"]["loss"]["min"] == min(value for _, value in wanted)
    assert curve(berth, job, "loss") == wanted


def test_an_attempt_that_prints_nothing_loses_nothing(berth):
    script = "[ $BERTH_ATTEMPT = 2 ] || echo loss: 0.$BERTH_ATTEMPT; [ $BERTH_ATTEMPT = 3 ]"
    job = berth.submit(*CPU, "--retries", 2, "--", "sh", "-c", script)
    assert berth.finish(job)["metric_stats"]["loss"]["min"] == 0.1
    assert curve(berth, job, "loss") == [(1, 0.1), (2, 0.3)]


def test_rungs_are_counted_over_the_whole_trial(berth):
    options = ["--max-parallel", 1, "--retries", 1, "--stop-early", "loss:min"]
    berth.open("gate-5")
    berth.sweep(*CPU, *options, "x=5,0", "--", "sh", "-c", RESUMING)
    judged(berth, "1.2", 5)
    berth.open("gate-0")
    berth("wait", 1)
    assert berth.states(1) == ["done", "done"]


def test_a_trial_does_not_lose_to_its_own_first_attempt(berth):
    script = """for s in 1 2 3; do echo step: $s loss: $BERTH_ATTEMPT; done
        [ $BERTH_ATTEMPT = 2 ] && puppet await=gate"""
    berth.sweep(*CPU, "--retries", 1, "--stop-early", "loss:min", "x=1", "--", "sh", "-c", script)
    until(lambda: berth.show("1.1")["metric_stats"].get("loss", {}).get("min") == 2)
    judged(berth, "1.1", 3)
    berth.open()
    assert berth.finish("1.1")["state"] == "done"


@pytest.mark.parametrize("restart", [False, True])
def test_a_retried_trial_meets_the_values_at_its_rung(berth, restart):
    script = "yes loss: {x} | head -3; [ {x} = 1 ] || puppet await=gate"
    options = ["--max-parallel", 1, "--stop-early", "loss:min"]
    berth("sweep", *CPU, *options, "x=1,2", "--", "sh", "-c", script)
    if restart:
        berth.kill_daemon()
    berth("retry", "1.2")
    assert [it["outcome"] for it in berth.finish("1.2")["history"]] == ["pruned", "pruned"]


def test_a_burst_of_values_does_not_carry_a_trial_past_its_rung(berth):
    script = "yes loss: {x} | head -$(({x} * {x} * 3)); [ {x} = 1 ] || puppet await=gate"
    options = ["--max-parallel", 1, "--stop-early", "loss:min"]
    berth("sweep", *CPU, *options, "x=1,2", "--", "sh", "-c", script)
    assert berth.states(1) == ["done", "pruned"]


def test_a_metric_that_cannot_stop_trials_is_reported_once(berth):
    sweep = ["--stop-early", "val_loss:min", "x=1,2,3", "--", "sh", "-c", "echo loss: {x}"]
    said = berth("sweep", *CPU, *sweep).stderr
    assert said.count("no metric 'val_loss' in this trial, which has 'loss'") == 1
    assert "val_loss" in berth.show("1.2")["message"]
    assert "val_loss" in berth("results", 1).stderr


def test_a_job_records_its_commit_host_and_gpu(berth):
    def git(*args):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *args]
        return subprocess.check_output(command, cwd=berth.cwd, env=berth.env, text=True).strip()

    def source():
        job = berth.finish(berth.submit("--", "true", cwd=berth.cwd / "inner"))
        return job["git_commit"], job["git_dirty"]

    (berth.cwd / "inner").mkdir()
    assert source() == (None, None)
    git("init", "-q")
    assert source() == (None, None)
    (berth.cwd / "a").write_text("1")
    git("add", "a")
    git("commit", "-qm", "One")
    (berth.cwd / "untracked").touch()
    commit = git("rev-parse", "HEAD")
    assert source() == (commit, False)
    (berth.cwd / "a").write_text("22")
    assert source() == (commit, True)

    job, model = berth.show(4), berth.json("gpus")[0]["name"]
    assert (job["host"], job["gpu_model"]) == (socket.gethostname(), model)
    assert all(text in berth("show", 4).stdout for text in (f"{commit} (dirty)", model))
