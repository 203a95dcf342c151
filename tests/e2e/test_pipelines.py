"""Work that follows other work: --after-each and --after-any."""

import pytest
from rig import until

GATED = (
    "--",
    "sh",
    "-c",
    "puppet await=gate-{n}; echo model {n} >{berth.dir}/model; test {n} != 2",
)
EVALUATE = ("--", "sh", "-c", "cat {berth.after.dir}/model; echo score: {n}")


def outcomes(berth, batch):
    return [job["reason"] or job["state"] for job in berth.jobs(batch)]


def test_each_job_starts_when_its_own_trial_is_done(berth):
    berth.sweep("n=1,2,3", *GATED)
    assert berth.submit("--after-each", 1, "--name", "eval", *EVALUATE) == "2"
    assert "waits for job 1.3 to finish (--after-each)" in berth.why("2.3")
    assert [job["params"] for job in berth.jobs(2)] == [{"n": "1"}, {"n": "2"}, {"n": "3"}]
    berth.open("gate-3")
    berth("wait", "2.3")
    assert berth.log("2.3") == "model 3\nscore: 3\n"
    berth.open("gate-2")
    berth("wait", "2.2", code=1)
    assert outcomes(berth, 2) == ["queued", "dependency", "done"]
    assert "because job 1.2, which it runs after" in berth.why("2.2")
    berth.kill_daemon()
    berth.open("gate-1")
    berth("wait", 2, code=1)
    ranked = berth.json("results", 2, "--max", "score")
    assert [(job["id"], job["params"]["n"]) for job in ranked] == [
        ("2.3", "3"),
        ("2.1", "1"),
        ("2.2", "2"),
    ]
    assert berth.show(2)["name"] == "eval" and berth.show(1)["name"] is None


def test_a_follower_does_not_wait_behind_the_rest_of_its_sweep(berth):
    berth.simulate("1x24G")
    berth.sweep("--hold", "n=1,2,3", "--", "sh", "-c", "echo train{n} >>order")
    berth.submit("--after-each", 1, "--", "sh", "-c", "echo test{n} >>order")
    berth.submit("--after-each", 2, "--", "sh", "-c", "echo plot{n} >>order")
    berth("release", 1)
    berth("wait", 3)
    assert berth.read("order").split() == [
        f"{step}{n}" for n in (1, 2, 3) for step in ("train", "test", "plot")
    ]


def test_values_reach_a_follower_only_through_placeholders(berth):
    params = ["amp=switch:off:on", "out={berth.dir}/m.pt", "odd={amp} $x"]
    berth("sweep", *params, "--", "true")
    berth.submit("--after-each", 1, "--", "true")
    follow = ["--after-each", 2, "--", "echo", "{amp}", "{out}", "{odd}", "{berth.after.id}"]
    planned = berth.json("submit", "--dry-run", *follow)
    berth("wait", berth.submit(*follow))
    trials, jobs = berth.jobs(1), berth.jobs(3)
    assert [job["command"] for job in berth.jobs(2)] == [["true"]] * 2
    assert jobs[0]["command"] == ["echo", f"{trials[0]['folder']}/m.pt", "{amp} $x", "2.1"]
    assert jobs[1]["command"][1] == "--amp"
    assert [job["params"] for job in jobs] == [trial["params"] for trial in trials]
    assert [job["params"] for job in planned] == [trial["params"] for trial in trials]
    assert planned[1]["command"][1:2] + planned[1]["command"][3:] == ["--amp", "{amp} $x", "2.2"]


def test_it_follows_a_search_that_is_still_growing(berth):
    search = ["--optimize", "loss:min", "--max-trials", 12, "--max-parallel", 1, "n=uniform:0:1"]
    script = "echo loss: {n}; test $BERTH_JOB_ID != 1.3 || puppet await=gate"
    berth.sweep(*search, "--", "sh", "-c", script)
    berth.submit("--after-each", 1, "--", "echo", "{n}")
    berth("wait", "2.2")
    assert not berth.show("2.12")["drawn"]
    berth.open()
    berth("wait", 2)
    assert [job["command"][1] for job in berth.jobs(2)] == [
        job["params"]["n"] for job in berth.jobs(1)
    ]


def test_a_pruned_trial_is_not_done(berth):
    script = "echo loss: {n}; test {n} = 1 || exec sleep 999"
    options = ["--stop-early", "loss:min", "--rungs", "1:2", "--max-parallel", 1]
    berth("sweep", *options, "n=1,2", "--", "sh", "-c", script)
    berth("submit", "--wait", "--after-each", 1, "--", "true", code=1)
    assert outcomes(berth, 2) == ["done", "dependency"]
    assert "was stopped early" in berth.why("2.2")


def test_trials_that_never_begin_cost_nothing(berth):
    berth.sweep("--max-parallel", 1, "n=range:1:50000000", *GATED)
    berth.submit("--after-each", 1, *EVALUATE)
    assert berth.show("2.50000000")["params"] == {"n": "50000000"}
    berth("hold", "2.7")
    berth.open("gate-1")
    berth("wait", "2.1")
    berth("cancel", 1)
    berth("wait", 2, code=1)
    counts = berth.show(2)["counts"]
    assert (counts["done"], counts["failed"]) == (1, 49999999)


def test_a_follower_is_retried_with_its_trial(berth):
    berth("sweep", "n=1,2", "--", "sh", "-c", "test {n} = 1 || test $BERTH_ATTEMPT = 2", code=1)
    berth("submit", "--wait", "--after-each", 1, "--", "true", code=1)
    assert "runs after 1.2, which did not finish well" in berth("retry", "2.2", code=2).stderr
    berth("retry", 2, 1, "--failed")
    berth("wait", 2)
    assert [job["attempts"] for job in berth.jobs(2)] == [1, 1]
    assert berth.show("2.2")["started"] >= berth.show("1.2")["ended"]


def test_a_held_follower_outlives_its_sweep(berth):
    berth.sweep("--hold", "n=1,2", "--", "sh", "-c", "echo {n} >{berth.dir}/model")
    berth.submit("--hold", "--after-each", 1, *EVALUATE)
    berth("release", "1.1")
    berth("wait", "1.1")
    berth("release", "2.2")
    assert "waits for job 1.2" in berth.why("2.2")
    berth("rm", 1)
    berth("daemon", "stop")
    berth("release", 2)
    berth("wait", 2, code=1)
    assert outcomes(berth, 2) == ["done", "dependency"]
    assert berth.show("2.1")["params"] == {"n": "1"}


def test_a_large_finished_sweep_is_taken_up_in_slices(berth):
    berth(
        "sweep",
        "--gpus",
        0,
        "n=range:1:600",
        "--",
        "test",
        "{n}",
        "-lt",
        5,
        "-o",
        "{n}",
        "-gt",
        597,
        code=1,
    )
    berth("submit", "--wait", "--after-each", 1, "--", "true", code=1)
    assert outcomes(berth, 2) == ["done"] * 4 + ["dependency"] * 593 + ["done"] * 3


def test_it_can_follow_one_trial_or_one_job(berth):
    berth.sweep("n=1,3", *GATED)
    berth.submit("--after-each", "1.2", *EVALUATE)
    berth.open("gate-3")
    berth("wait", 2)
    assert berth.log("2.1") == "model 3\nscore: 3\n"
    berth.open("gate-1")
    berth.submit("--hold", "--", "true")
    berth.submit("--after-each", 3, "--", "echo", "{berth.after.id}")
    berth("release", 3)
    berth("wait", 1, 4)
    assert berth.log("4.1") == "3\n"


def test_a_wait_for_a_follower_of_a_halted_sweep_returns(berth):
    berth("sweep", "--max-parallel", 1, "n=range:9", "--", "false", code=1)
    berth.submit("--after-each", 1, "--", "true")
    assert "2 waits for sweep 1" in berth("wait", 2, code=1).stderr


def test_after_any_waits_for_every_end_and_minds_none(berth):
    berth.sweep("n=1,2", *GATED)
    berth.submit("--hold", "--", "true")
    berth.submit("--after-any", "1,2", "--", "true")
    berth.submit("--after-any", 2, "--after", "1.2", "--", "true")
    berth("cancel", 2)
    berth.open("gate-2")
    until(lambda: berth.show(4)["reason"] == "dependency")
    assert "waits for job 1 to finish (--after-any)" in berth.why(3)
    berth.open("gate-1")
    berth("wait", 3)


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("submit --after-each 9", "--after-each: there is no job 9"),
        ("submit --after-any 9", "--after-any: there is no job 9"),
        ("submit --after-each 1,2", "follows one batch"),
        ("sweep --after-each 1 n=1,2", "use it with 'berth submit'"),
    ],
)
def test_mistakes_name_their_cure(berth, words, cure):
    assert cure in berth(*words.split(), "--", "true", code=2).stderr


def test_a_mistyped_placeholder_is_named(berth):
    berth.sweep("--hold", "batch_size=1,2", "--", "true")
    warnings = berth(
        "submit", "--after-each", 1, "--", "echo", "{batchsize}", "{berth.after.folder}"
    ).stderr
    assert "did you mean {batch_size}" in warnings and "{berth.after.dir}" in warnings


def test_a_follower_and_its_sweep_can_be_removed_together(berth):
    berth("sweep", "n=1,2", "--", "true")
    for leader in "1", "1.1":
        berth("submit", "--wait", "--after-each", leader, "--", "true")
    daemon = berth.daemon_pid()
    berth("rm", 3, 2, 1)
    assert berth.jobs() == [] and berth.daemon_pid() == daemon


@pytest.mark.parametrize("retried", ["1", "1.2"])
def test_a_job_that_has_not_started_waits_again_for_a_retried_trial(berth, retried):
    berth("sweep", "n=1,2", "--", "sh", "-c", "test $BERTH_ATTEMPT = 1 || puppet await=gate")
    berth("pause")
    berth.submit("--after-each", 1, "--", "true")
    berth.submit("--after-each", "1.2", "--", "true")
    berth("retry", retried)
    berth("resume")
    for job in "2.2", "3.1":
        assert "waits for job 1.2" in berth.why(job)
    berth.open()
    berth("wait", 2, 3)
    assert berth.show("2.2")["started"] >= berth.show("1.2")["ended"]


def test_the_jobs_of_cancelled_trials_fail_while_another_trial_runs(berth):
    berth.sweep("--hold", "n=1,3,4", *GATED)
    berth("cancel", 1)
    berth("retry", "1.2")
    berth.submit("--after-each", 1, "--", "true")
    assert outcomes(berth, 2) == ["dependency", "queued", "dependency"]
    berth.open("gate-3")
    berth("wait", "2.2")


def test_a_follower_that_is_retried_shrinks_with_its_sweep(berth):
    options = ["--hold", "--max-parallel", 1, "--rank-by", "a:min", "--target", 1]
    berth.sweep(*options, "n=1,2,3", "--", "sh", "-c", "echo a: {n}")
    berth("cancel", berth.submit("--after-each", 1, "--", "true"))
    berth("release", 1)
    berth("wait", 1)
    berth("retry", 2)
    berth("wait", 2)
    assert outcomes(berth, 2) == ["done"]
