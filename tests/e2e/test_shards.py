"""--shard, and what berth says of a batch in a Slurm job of several tasks or nodes."""

import json

import pytest

RECORD = ("--", "sh", "-c", "echo {n} >> ran")
STEP = {"SLURM_JOB_ID": "7", "SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1"}
NODES = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "3"}
ARRAY = {"SLURM_JOB_ID": "7", "SLURM_ARRAY_TASK_COUNT": "5", "SLURM_ARRAY_TASK_MAX": "4"}


def ran(berth):
    return sorted(map(int, berth.read("ran").split()))


@pytest.mark.parametrize(
    "sweep",
    [
        ["a=1,2,3", "b=w,x,y,z", "c=5"],
        ["@rows.csv"],
        ["a=uniform:0:1", "b=x,y", "--sample-seed", 3],
        ["a=range:1000000", "b=range:1000000", "--max-trials", 11, "--sample-seed", 3],
    ],
)
def test_the_shards_together_are_the_sweep(berth, sweep):
    (berth.cwd / "rows.csv").write_text("a,b\n" + "".join(f"{n},x\n" for n in range(7)))

    def planned(*shard):
        return list(map(str, berth.json("sweep", "--dry-run", *shard, *sweep, "--", "true")))

    whole = sorted(planned())
    for numbers in range(5), range(1, 6):
        parts = [planned("--shard", f"{k}/5") for k in numbers]
        assert sorted(trial for part in parts for trial in part) == whole
        assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_shards_outlive_the_daemon_and_rank_together(berth):
    sweep = ("n=range:1:7", "--", "sh", "-c", "echo {n} >> ran; echo loss: {n}")
    ids = [berth.sweep("--hold", "--shard", f"{k}/3", *sweep) for k in (1, 2, 3)]
    berth.kill_daemon()
    berth("release", *ids)
    berth("wait", *ids)
    assert ran(berth) == list(range(1, 8))
    ranked = berth.json("results", *ids, "--max", "loss")
    assert [int(trial["params"]["n"]) for trial in ranked] == list(range(7, 0, -1))


def test_skip_done_moves_no_trial_to_another_shard(berth):
    berth("sweep", "--shard", "1/3", "n=range:1:9", *RECORD)
    for k in (1, 2):
        berth("sweep", "--skip-done", "--shard", f"{k}/2", "n=range:1:9", *RECORD)
    assert ran(berth) == list(range(1, 10))


def test_a_file_of_commands_is_divided_and_an_empty_shard_is_no_failure(berth):
    (berth.cwd / "lines").write_text("echo 1 >> ran\n# a note\necho 2 >> ran\n")
    runs = [berth("submit", "--wait", "--from", "lines", "--shard", f"{k}/3") for k in range(3)]
    assert ran(berth) == [1, 2]
    assert [done.stdout for done in runs] == ["1\n", "2\n", ""]
    assert "shard 2/3 is empty" in runs[2].stderr
    empty = ("--shard", "2/3", "n=1,2", *RECORD)
    assert "shard 2/3 is empty" in berth("sweep", "--skip-done", *empty).stderr
    assert json.loads(berth("sweep", "--dry-run", "--json", *empty).stdout) == []
    assert len(berth.jobs()) == 2


@pytest.mark.parametrize(
    ("words", "env", "cure"),
    [
        (["submit", "--shard", "1/2"], {}, "with --from"),
        (["sweep", "--shard", "3/2", "n=1,2"], {}, "from 0 to 1, or from 1 to 2"),
        (["sweep", "--shard", "1/2", "n=uniform:0:1"], {}, "the same --sample-seed"),
        (["sweep", "--shard", "0/2", "n=1,2"], STEP, "srun sh -c"),
    ],
)
def test_a_likely_mistake_is_refused(berth, words, env, cure):
    assert cure in berth(*words, "--", "true", env=env, code=2).stderr


@pytest.mark.parametrize(
    ("env", "shard", "warning"),
    [
        (STEP, None, "step's 2 tasks"),
        (STEP, "1/2", None),
        (STEP | NODES, "2/2", None),
        (NODES, None, "one of the Slurm job's 3 nodes"),
        (NODES, "1/3", "one of the Slurm job's 3 nodes"),
        (ARRAY, None, "all 5 tasks of this Slurm array"),
        (ARRAY, "4/5", None),
        (ARRAY, "4/4", "first and last run the same"),
        ({"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4", "SLURM_JOB_NUM_NODES": "1"}, None, None),
    ],
)
def test_repeated_trials_and_idle_nodes_get_one_warning(berth, env, shard, warning):
    options = ["--shard", shard] if shard else []
    said = berth("sweep", "--dry-run", *options, "n=range:9", "--", "true", env=env).stderr
    assert said.count("warning:") == bool(warning)
    assert not warning or warning in said
