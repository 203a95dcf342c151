"""Sweeps that learn: --optimize, and the options that go with it."""

import json
import shlex
import statistics

import pytest
from rig import BERTH, PATIENCE, until

SEARCH = ("--optimize", "loss:min", "--sample-seed", 1)
# A draw depends on which trials have ended, so a test that judges the draws needs this as well.
ONE_BY_ONE = ("--max-parallel", 1)


def awk(program):
    return ["--", "awk", f"BEGIN {{ {program} }}"]


def shell(script):
    return ["--", "sh", "-c", script]


BOWL = awk('print "loss:", ({x} - 0.3) ^ 2')
GATED = shell("echo loss: {x}; exec puppet await=gate-$BERTH_JOB_ID")


def values_of(berth, batch, name="x"):
    return [float(job["params"][name]) for job in berth.jobs(batch)]


def distance(values, to):
    return statistics.median(abs(value - to) for value in values)


@pytest.mark.parametrize(("goal", "sign"), [("min", ""), ("max", "-")])
def test_a_search_closes_in_and_ends_with_the_best_command(berth, goal, sign):
    score = f'print "score:", {sign}(({{x}} - 0.3) ^ 2 + ({{n}} - 7) ^ 2 / 99 + ("{{k}}" != "b"))'
    params = ["x=uniform:0:1", "n=uniform:2:12:1", "k=a,b,c"]
    options = ["--optimize", f"score:{goal}", "--sample-seed", 1, "--max-trials", 40]
    sweep = berth("sweep", *options, *ONE_BY_ONE, "--env", "A=b c", *params, *awk(score))
    jobs = berth.jobs(1)
    assert len(jobs) == 40
    assert {job["params"]["n"] for job in jobs} <= {str(n) for n in range(2, 13)}
    assert [job["params"]["k"] for job in jobs[20:]].count("b") > 12
    best = berth.json("results", 1, f"--{goal}", "score")[0]
    assert abs(best["metrics"]["score"]) < 0.05
    assert f"in {best['id']} (x=" in sweep.stderr.rpartition("best so far: score")[2]
    lines = sweep.stdout.splitlines()
    assert lines[1].startswith(best["id"] + " ")
    assert shlex.split(lines[-1]) == ["env", "A=b c", *best["command"]]
    assert berth("results", 1).stdout.splitlines()[1] == lines[1]
    assert berth.json("results", 1) == jobs
    assert berth.show(1)["best"] == {
        "id": best["id"],
        "metric": "score",
        "value": best["metrics"]["score"],
        "params": best["params"],
        "trials": 1,
    }


def test_json_is_all_that_a_search_prints_with_json(berth):
    assert len(berth.json("sweep", *SEARCH, "--max-trials", 3, "x=uniform:0:1", *BOWL)) == 3


def test_values_are_drawn_only_when_a_trial_is_about_to_start(berth):
    berth.sweep(*SEARCH, "--hold", "--max-trials", 9, "x=uniform:0:1", *GATED)
    assert "has not begun any trial" in berth("results", 1).stderr
    assert "has not begun any trial" in berth("report", 1, "-o", "-", code=2).stderr
    berth("release", 1)
    until(lambda: berth.states(1).count("running") == 4)
    berth.why("1.5")
    assert [job["drawn"] for job in berth.jobs(1)] == [True] * 4 + [False] * 5
    waiting = berth.show("1.5")
    assert (waiting["params"], waiting["command"]) == ({}, GATED[1:])
    assert len(berth.json("results", 1)) == 4
    berth("cancel", 1)


def test_an_auto_search_draws_one_setting_ahead(berth):
    berth.simulate("1x24G")
    script = shell("echo loss: {x}; exec puppet alloc=16G say=began await=gate")
    berth.sweep(*SEARCH, "--gpu-mem", "auto", "--max-trials", 14, "x=uniform:0:1", *script)
    until(lambda: "began" in berth.log("1.1"))
    berth.why("1.2")
    jobs = berth.jobs(1)
    assert sum(job["drawn"] and not job["attempts"] for job in jobs) <= 1
    assert not jobs[-1]["drawn"]
    berth.open()
    berth("wait", 1)
    assert len(set(values_of(berth, 1))) == 14


def test_a_new_daemon_goes_on_as_the_old_one_would_have(berth):
    options = [*SEARCH, *ONE_BY_ONE, "--max-trials", 16, "x=loguniform:1e-3:1", "n=1,2,3"]
    script = shell("echo loss: {x}{n}; test $BERTH_JOB_ID != 2.13 || puppet await=gate")
    berth("sweep", *options, *script)
    berth.sweep(*options, *script)
    berth.reach("2.13", "running")
    berth.kill_daemon()
    berth.open()
    berth("wait", 2)
    assert values_of(berth, 2) == values_of(berth, 1)
    assert berth.show(2)["best"]["value"] == berth.show(1)["best"]["value"]


def test_a_retried_trial_keeps_its_values_and_gives_up_its_lead(berth):
    script = shell("echo loss: {n}; test $BERTH_ATTEMPT = 1")
    berth("sweep", *SEARCH, "n=1,2,3", *script)
    before, best = values_of(berth, 1, "n"), berth.show(1)["best"]["id"]
    assert sorted(before) == [1, 2, 3]
    berth("retry", best)
    berth("wait", 1, code=1)
    assert values_of(berth, 1, "n") == before
    assert berth.show(1)["best"]["value"] == 2


@pytest.mark.parametrize("fault", ["exit 1", 'print "loss: -1\\nloss: nan"; exit', "exit"])
def test_a_search_leaves_the_region_where_trials_go_wrong(berth, fault):
    program = awk(f'if ({{x}} > 0.4) {{ {fault} }} print "loss:", ({{y}} - 0.5) ^ 2')
    params = ["x=uniform:0:1", "y=uniform:0:1"]
    berth("sweep", *SEARCH, *ONE_BY_ONE, "--max-trials", 30, *params, *program, code=None)
    assert sum(x > 0.4 for x in values_of(berth, 1)[10:]) <= 6
    assert berth.show(1)["best"]["value"] >= 0


def test_a_trial_that_is_lost_or_cancelled_teaches_nothing(berth):
    """Were they counted as bad, their settings would count as tried."""
    script = "echo loss: {n}; echo $PPID >keeper-$BERTH_JOB_ID; exec puppet await=gate"
    berth.sweep(*SEARCH, "n=1,2,3", *shell(script))
    berth.run("sh", "-c", f"kill -9 {berth.read('keeper-1.1')}")
    berth.read("keeper-1.2")
    berth("cancel", "1.2")
    assert (berth.finish("1.1")["reason"], berth.finish("1.2")["state"]) == ("lost", "cancelled")
    berth.open()
    berth("wait", 1, code=1)
    berth("sweep", *SEARCH, "--learn-from", 1, "n=1,2,3", *shell(script))
    assert sorted(values_of(berth, 2, "n")) == sorted(values_of(berth, 1, "n")[:2])


def test_a_broken_script_halts_a_search_after_ten_trials(berth):
    berth("sweep", *SEARCH, *ONE_BY_ONE, "x=uniform:0:1", "--", "false", code=1)
    assert berth.states(1) == ["failed"] * 10 + ["held"] * 40


def test_a_missing_metric_is_named(berth):
    sweep = berth("sweep", *SEARCH, "x=1,2", *shell("echo cost: {x}"))
    assert "reported no 'loss' to rank it by" in sweep.stderr
    assert "cost" in sweep.stdout and "there is no best trial" in sweep.stderr
    assert "reported no 'loss'" in berth("results", 1).stderr


def test_pruned_trials_guide_a_search(berth):
    """A trial that is not pruned ends only when it has the best value so far."""
    script = """loss=$(awk 'BEGIN { print ({x} - 0.3) ^ 2 }'); echo loss: $loss; echo $loss >>all
        test $loss = $(sort -g all | head -1) || exec sleep 999"""
    options = [*ONE_BY_ONE, "--stop-early", "loss:min", "--rungs", "1:100", "--max-trials", 24]
    berth("sweep", *SEARCH, *options, "x=uniform:0:1", *shell(script))
    assert berth.states(1).count("pruned") > 10
    assert distance(values_of(berth, 1)[14:], 0.3) < 0.12


def test_a_setting_is_judged_by_its_mean(berth):
    """The first seed alone would lead to 0.1, and the second to 0.9."""
    program = awk('print "loss:", ({x} - ({seed} == 1 ? 0.1 : 0.9)) ^ 2')
    options = [*ONE_BY_ONE, "--mean-over", "seed", "--max-trials", 20]
    sweep = berth("sweep", *SEARCH, *options, "seed=1,2", "x=uniform:0:1", *program)
    drawn = values_of(berth, 1)
    assert drawn[::2] == drawn[1::2] and len(set(drawn)) == 20
    assert values_of(berth, 1, "seed") == [1, 2] * 20
    best = berth.show(1)["best"]
    group = berth.json("results", 1, "--min", "loss", "--mean-over", "seed")[0]
    assert (best["id"], best["params"], best["trials"]) == (group["ids"][0], group["params"], 2)
    assert best["value"] == pytest.approx(group["metrics"]["loss"])
    assert best["value"] < 0.162
    assert "best: mean loss 0.16" in sweep.stdout


def test_each_random_draw_runs_with_every_seed_in_one_shard(berth):
    def planned(*options):
        params = ["seed=1,2", "lr=loguniform:1e-4:1e-1", "--sample-seed", 5, "--max-trials", 3]
        trials = berth.json(
            "sweep", "--dry-run", "--mean-over", "seed", *options, *params, "--", "true"
        )
        return [(trial["params"]["lr"], trial["params"]["seed"]) for trial in trials]

    whole = planned()
    assert whole == [(lr, seed) for lr in dict(whole) for seed in "12"] and len(whole) == 6
    shards = planned("--shard", "1/2"), planned("--shard", "2/2")
    assert sorted(shards[0] + shards[1]) == sorted(whole)
    assert not dict(shards[0]).keys() & dict(shards[1]).keys()


def test_a_search_starts_from_earlier_sweeps(berth):
    berth("sweep", "x=linspace:-1:1:21", *BOWL)
    options = [*ONE_BY_ONE, "--learn-from", 1, "--max-trials", 8]
    second = berth("sweep", *SEARCH, *options, "x=uniform:0:1", *BOWL)
    assert "learns from 11 earlier trials" in second.stderr
    assert "leaves out 10 earlier trials" in second.stderr
    assert "the earlier trial 1.14 is better still, with 0;" in second.stderr
    assert distance(values_of(berth, 2), 0.3) < 0.15


def test_a_search_learns_from_a_sweep_that_it_waits_for(berth):
    berth.sweep("--hold", "x=linspace:0:1:11", *BOWL)
    options = [*ONE_BY_ONE, "--learn-from", 1, "--after-any", 1, "--max-trials", 8]
    berth.sweep(*SEARCH, *options, "x=uniform:0:1", *BOWL)
    berth("release", 1)
    berth("wait", 2)
    assert distance(values_of(berth, 2), 0.3) < 0.15


def test_only_the_same_command_need_not_run_a_setting_again(berth):
    berth("sweep", "x=1e-1,0.2", *BOWL)
    search = ["sweep", *SEARCH, "--learn-from", 1]
    assert "left 1 setting to try" in berth(*search, "x=0.1,0.2,0.3", *BOWL).stderr
    assert values_of(berth, 2) == [0.3]
    assert "left 0 settings" in berth(*search, "x=0.1,0.2", *BOWL).stderr
    berth(*search, "x=0.1,0.2", *shell("echo loss: {x}"))
    assert sorted(values_of(berth, 3)) == [0.1, 0.2]


def test_a_target_ends_a_sweep_and_the_work_that_follows_it(berth):
    options = ["--rank-by", "acc:max", "--target", 0.3, "--mean-over", "seed", "--hold"]
    berth.sweep(
        *options, *ONE_BY_ONE, "x=range:0.1:0.9:0.1", "seed=1,2", *shell("echo acc: {x} {seed}")
    )
    berth.submit("--after-each", 1, "--", "true")
    berth.submit("--after", "1.9", "--", "true")
    berth("release", 1)
    assert (
        "1.5 has reached the target of 0.3, so the sweep ends with 1.6" in berth("wait", 1).stderr
    )
    berth("wait", 2)
    assert berth.finish(3)["reason"] == "dependency"
    berth("daemon", "stop")
    assert berth.states(1) == berth.states(2) == ["done"] * 6


def test_a_followed_search_shows_each_new_best(berth):
    sweep = berth.start(BERTH, "sweep", *SEARCH, "x=1,2", *GATED)
    until(lambda: berth.jobs() and berth.states(1) == ["running"] * 2)
    for x in 2, 1:
        job = f"1.{values_of(berth, 1).index(x) + 1}"
        berth.open(f"gate-{job}")
        line = next(line for line in sweep.stderr if "best so far" in line)
        assert line == f"berth: best so far: loss {x} in {job} (x={x})\n"
    assert sweep.wait(PATIENCE) == 0


def test_a_dry_run_shows_examples(berth):
    planned = berth("sweep", "--dry-run", "--json", *SEARCH, "n=uniform:1:99:1", "--", "true")
    assert len(json.loads(planned.stdout)) == 50
    assert "only examples" in planned.stderr


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("--optimize loss x=1,2", "METRIC:min"),
        ("--optimize a:min,b:max x=1,2", "one metric"),
        ("--optimize loss:max --stop-early loss:min x=1,2", "the same :min or :max"),
        ("--optimize loss:min x=1", "several values"),
        ("--optimize loss:min --skip-done x=1,2", "--learn-from"),
        ("--optimize loss:min --shard 1/2 x=1,2", "--dask"),
        ("--optimize loss:min --target low x=1,2", "needs a number"),
        ("--optimize loss:min --mean-over sed seed=1,2 x=1,2", "sed=1,2,3"),
        ("--optimize loss:min --learn-from 9 x=1,2", "there is no job 9"),
        ("--optimize acc:max --learn-from 1 x=1,2", "a value of 'acc'"),
        ("--optimize loss:min --learn-from 1 y=1,2", "all the parameters"),
        ("--learn-from 1 x=1,2", "add --optimize"),
        ("--target 1 x=1,2", "add --optimize or --rank-by"),
    ],
)
def test_mistakes_name_their_cure(berth, words, cure):
    berth("sweep", "x=1", *BOWL)
    assert cure in berth("sweep", *words.split(), "--", "true", code=2).stderr
    assert len(berth.jobs()) == 1


def test_skipping_never_splits_a_setting_that_is_ranked(berth):
    script = shell("echo loss: $(({a} == 2 ? 3 : {seed} == 3 ? 1 : 9))")
    berth("sweep", "a=1,3", "seed=1,2", *script)
    berth("sweep", "a=3", "seed=3", *script)
    options = ["--skip-done", "--rank-by", "loss:min", "--mean-over", "seed"]
    berth("sweep", *options, "a=1,3,2", "seed=1,2,3", *script)
    assert values_of(berth, 3, "a") == [1, 1, 1, 2, 2, 2]
    assert berth.show(3)["best"]["params"] == {"a": "2"}


def test_other_variables_make_another_command(berth):
    berth("sweep", "--env", "A=1", "x=1,2", *BOWL)
    berth("sweep", *SEARCH, "--env", "A=2", "--learn-from", 1, "x=1,2,3", *BOWL)
    assert sorted(values_of(berth, 2)) == [1, 2, 3]


def test_a_search_shrinks_to_what_the_sweep_before_it_has_left(berth):
    berth.sweep("--hold", "x=1,2,3", *BOWL)
    berth.sweep(*SEARCH, "--learn-from", 1, "--after-any", 1, "x=1,2,3,4,5", *BOWL)
    berth("release", 1)
    berth("wait", 2)
    assert sorted(values_of(berth, 2)) == [4, 5]


def test_a_cancelled_trial_keeps_its_setting_to_itself(berth):
    berth.sweep(
        *SEARCH, *ONE_BY_ONE, "x=range:1:6", *shell("echo loss: {x}; exec puppet await=gate")
    )
    berth.reach("1.1", "running")
    berth("cancel", "1.1")
    berth.finish("1.1")
    berth.open()
    berth("wait", 1, code=1)
    assert sorted(values_of(berth, 1)) == [1, 2, 3, 4, 5, 6]


def test_a_mistyped_metric_halts_a_search(berth):
    sweep = berth("sweep", "--optimize", "los:min", *ONE_BY_ONE, "x=uniform:0:1", *BOWL, code=1)
    assert "did you mean 'loss'?" in sweep.stderr
    assert "none of the first trials reported 'los'" in sweep.stderr
    assert berth.states(1) == ["done"] * 10 + ["held"] * 40


def test_the_seeds_of_a_setting_do_not_prune_each_other(berth):
    script = shell("echo loss: {x}{seed}; test {x} = 1 || exec sleep 999")
    options = ["--stop-early", "loss:min", "--rungs", "1:2", "--mean-over", "seed"]
    berth("sweep", *options, *ONE_BY_ONE, "x=1,2", "seed=1,2,3", *script)
    assert berth.states(1) == ["done"] * 3 + ["pruned"] * 3


def test_a_search_that_would_start_all_at_once_is_warned_of(berth):
    search = ["sweep", "--hold", *SEARCH, "--max-trials", 24, "--gpus", 0.2, "x=uniform:0:1"]
    assert "add --max-parallel 4" in berth(*search, *BOWL).stderr
    assert "warning" not in berth(*search, "--max-parallel", 4, *BOWL).stderr


def test_a_best_command_that_would_replace_its_trials_files_is_pointed_out(berth):
    sweep = berth("sweep", *SEARCH, "x=1,2", *shell("echo loss: {x} | tee {berth.dir}/model"))
    assert "may replace the trial's files" in sweep.stderr
