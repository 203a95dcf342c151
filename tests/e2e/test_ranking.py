"""Which trial or setting wins, among sound and flawed ones and over several sweeps."""

import csv
import io
import statistics

import pytest
from rig import BUILD, until


def sweep(berth, script, *words):
    berth("sweep", "--gpus", 0, *words, "--", "sh", "-c", script, code=None)


def order(berth, *words):
    return [(job["id"], job["flaw"]) for job in berth.json("results", *words)]


def csv_rows(berth, *words):
    return list(csv.DictReader(io.StringIO(berth("results", *words, "--csv").stdout)))


@pytest.mark.parametrize("rank", [["--min", "loss"], ["--max", "gain"], ["--min=loss", "--last"]])
def test_flawed_trials_come_after_the_sound_ones_and_are_marked(berth, rank):
    script = """test {x} = 4 || echo loss: {x} gain: -{x}
        case {x} in 1) exit 3;; 2) echo loss: inf gain: nan;; 3|5) exec puppet await=never;; esac"""
    berth.sweep("x=range:1:6", "--gpus", 0, "--cpus", 0, "--", "sh", "-c", script)
    until(lambda: berth.show("1.3")["metrics"] and berth.show("1.5")["metrics"], "the metrics")
    berth("cancel", "1.3")
    berth("wait", "1.1", "1.2", "1.4", "1.6", code=1)
    flawed = [("1.1", "failed"), ("1.2", "diverged"), ("1.3", "cancelled")]
    if "--last" in rank:
        flawed.append(flawed.pop(1))
    expected = [("1.5", None), ("1.6", None), *flawed, ("1.4", "missing")]
    assert order(berth, 1, *rank) == expected
    assert order(berth, 1, *rank, "--top", 1) == expected[:1]
    assert [(row["id"], row["flaw"] or None) for row in csv_rows(berth, 1, *rank)] == expected
    for chosen in ([], ["--columns", "x"]):
        table = berth("results", 1, *rank, *chosen, env={"COLUMNS": "40"}).stdout
        assert all(mark in table for mark in ("(exit 3)", "(diverged)", "cancelled", "(missing)"))


def test_a_pruned_trial_is_sound(berth):
    script = """test {x} = 2 && echo loss: 0
        for i in 1 2 3; do echo loss: {x}; done; test {x} = 1 || exec puppet await=never"""
    sweep(berth, script, "--stop-early", "loss:min", "--max-parallel", 1, "x=1,2")
    assert berth.states(1) == ["done", "pruned"]
    assert order(berth, 1, "--min", "loss") == [("1.2", None), ("1.1", None)]
    (group,) = berth.json("results", 1, "--min", "loss", "--mean-over", "x")
    assert (group["count"], group["flaw"]) == (2, None)


def test_a_failure_that_waits_for_its_retry_does_not_win(berth):
    sweep(berth, "echo loss: {x}; test {x} = 2", "x=1,2")
    berth("pause")
    berth("retry", 1, "--failed")
    assert order(berth, 1, "--min", "loss") == [("1.2", None), ("1.1", "unfinished")]
    assert "no sound winner" in berth("results", "1.1", "--min", "loss", "--json").stderr


def test_several_ids_give_each_job_once(berth):
    sweep(berth, "echo loss: {x}", "x=3,1")
    sweep(berth, "echo loss: {y}", "y=2,4")
    berth("submit", "--wait", "--", "echo", "loss: 0")
    ranked = order(berth, 1, "2.1", 3, "1.2", 1, "--min", "loss")
    assert [id for id, _ in ranked] == ["3", "1.2", "2.1", "1.1"]
    assert "no job 9" in berth("results", 1, 9, code=2).stderr


def test_means_and_deviations_over_several_sweeps(berth):
    script = "echo loss: {seed}.5 acc: 0; echo loss: 1000000{seed}.25 acc: {lr}"
    sweep(berth, script, "lr=1e-3,0.1", "seed=1,2", "net=a")
    sweep(berth, script, "seed=7", "net=a", "lr=0.10,0.001")
    first, second = berth.json("results", 1, 2, "--max", "acc", "--mean-over", "seed")
    losses = [10000001.25, 10000002.25, 10000007.25]
    assert first == {
        "params": {"lr": "0.1", "net": "a"},
        "ids": ["1.3", "1.4", "2.1"],
        "count": 3,
        "metrics": {"acc": 0.1, "loss": pytest.approx(statistics.mean(losses), rel=1e-15)},
        "std": {"acc": 0, "loss": pytest.approx(statistics.stdev(losses), rel=1e-12)},
        "flaw": None,
    }
    assert second["ids"] == ["1.1", "1.2", "2.2"]
    best = csv_rows(berth, 1, "--min", "loss", "--mean-over", "seed", "--mean-over", "lr")
    assert [(row["loss"], row["count"], row["net"]) for row in best] == [("2.0", "4", "a")]
    assert berth.json("results", 2, "--mean-over", "seed")[0]["std"] == {"loss": None, "acc": None}
    assert "are: lr, seed, net" in berth("results", 1, "--mean-over", "sed", code=2).stderr


def test_a_setting_cannot_win_on_its_lucky_seeds(berth):
    script = """test {x}{seed} = 42 || echo loss: {x}
        case {x}{seed} in 12) echo loss: nan;; 22|6?) exit 1;; 32) exec puppet await=never;; esac"""
    berth.sweep("--gpus", 0, "--cpus", 0, "x=range:1:6", "seed=1,2", "--", "sh", "-c", script)
    berth("wait", *(f"1.{n}" for n in range(1, 13) if n != 6), code=1)
    until(lambda: berth.show("1.6")["metrics"], "the running trial's metric")
    words = [1, "--min", "loss", "--mean-over", "seed"]
    assert [
        (group["metrics"]["loss"], group["count"], len(group["ids"]), group["flaw"])
        for group in berth.json("results", *words)
    ] == [
        *[(5, 2, 2, None), (3, 2, 2, "unfinished"), (1, 1, 2, "diverged")],
        *[(2, 1, 2, "failed"), (4, 1, 2, "missing"), (None, 0, 2, "failed")],
    ]
    heading, *_, diverged, _, _, _ = berth("results", *words).stdout.splitlines()
    assert heading.split() == ["x", "loss", "loss_std", "COUNT", "STATE", "IDS"]
    assert "1 done, 1 diverged" in diverged


def test_a_later_sweep_replaces_the_failures_that_it_ran_again(berth):
    words = ["echo loss: {seed}; test {seed} = 1 -o -e mended", "--skip-done", "seed=1,3"]
    sweep(berth, *words)
    berth.open("mended")
    sweep(berth, *words)
    (group,) = berth.json("results", 1, 2, "--min", "loss", "--mean-over", "seed")
    assert (group["ids"], group["metrics"], group["flaw"]) == (["1.1", "2.1"], {"loss": 2}, None)
    assert "leave out 1 failed" in berth("results", 1, 2, "--mean-over", "seed").stderr


def test_different_settings_are_not_merged_in_silence(berth):
    sweep(berth, "echo loss: 1 # {version} {seed}", "version=1.1,1.10", "seed=1")
    sweep(berth, "echo loss: 2 # {version} {seed}", "version=1.1", "seed=2")
    assert len(berth.json("results", 1, "--mean-over", "seed")) == 2
    assert "different commands" in berth("results", 1, 2, "--mean-over", "seed").stderr


def test_where_compares_numbers_as_numbers(berth):
    def kept(*conditions):
        words = [f"--where={condition}" for condition in conditions]
        return [job["id"] for job in berth.json("results", 1, *words)]

    big = 2**63
    sweep(berth, "echo loss: {lr}; test {s} != a=b", "lr=1e-3,0.5", f"s={big},{big + 1},a=b")
    assert kept("lr=.0010") == kept("loss=0.001") == ["1.1", "1.2", "1.3"]
    assert kept("lr=0.5", f"s={big}") == ["1.4"]
    assert kept("lr=0.5", f"s={big + 1}", "s=a=b") == ["1.5", "1.6"]
    assert kept("state=failed") == ["1.3", "1.6"]
    assert kept("lr=7") == []
    assert "no trial meets" in berth("results", 1, "--where", "lr=7").stderr
    for condition, hint in (("lr", "NAME=VALUE"), ("lr>=1", "are: lr, s"), ("state=ok", "=done")):
        assert hint in berth("results", 1, "--where", condition, code=2).stderr


def test_a_metric_that_is_not_there_is_refused_with_the_cure(berth):
    sweep(berth, "echo val loss: {x}; seq -f 'a_rather_long_name_%g: 1' 200", "x=1")
    sweep(berth, "echo the loss is {x}", "x=1")
    for id, names in ((1, "are: 'val loss', a_rather"), (2, "are: none")):
        said = berth("results", id, "--min", "bleu", code=2).stderr
        assert names in said and "--metric NAME=PATTERN" in said
        assert "berth metrics --from FILE" in said
    berth.sweep("--hold", "x=1", "--", "true")
    assert "no winner" in berth("results", 3, "--min", "bleu").stderr


@pytest.mark.parametrize("options", ["", "--max loss", "--min loss --where s=2", "--mean-over s"])
def test_the_top_rows_are_the_first_of_all_the_rows(berth, options):
    """The losses tie, and only the last trials tell that `late` differs and `rare` exists."""
    script = "echo loss: $(({a} * 5 % 3)) # {s}\ntest {late} = x || echo rare: 1"
    sweep(berth, script, "late=x,y", "a=range:4", "s=1,2")
    words = [1, *options.split()]
    assert berth.json("results", *words, "--top", 2) == berth.json("results", *words)[:2]
    assert csv_rows(berth, *words, "--top", 2) == csv_rows(berth, *words)[:2]
    assert {"late", "rare"} <= set(berth("results", *words, "--top", 2).stdout.split())


def test_a_parameter_of_a_later_sweep_is_not_taken_for_a_metric(berth):
    sweep(berth, "echo lr: 1 # {n}", "n=1")
    sweep(berth, "echo {lr}", "lr=1,2")
    assert [job["id"] for job in berth.json("results", 1, "--where", "lr=1")] == ["1.1"]
    assert [job["id"] for job in berth.json("results", 1, 2, "--where", "lr=1")] == ["2.1"]


@pytest.mark.skipif("sanitize" in BUILD.name, reason="a sanitizer needs more memory than the limit")
def test_running_out_of_memory_is_reported_as_that(berth):
    berth.sweep("--hold", "a=range:1000000", "--", "true")
    done = berth.run("sh", "-c", "ulimit -c 0; ulimit -d 8000; exec berth results 1", code=None)
    assert done.returncode != 0 and done.stderr == "berth: out of memory\n"
