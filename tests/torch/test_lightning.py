"""Lightning under berth. The scripts are in with_lightning.py."""

import pytest
from isolation import Host
from rig import outcomes, until
from torch_rig import reports, steps

SCRIPT = ["python", "-m", "with_lightning"]


def test_the_tuner_finds_the_batch_size_of_the_share_or_the_card(berth):
    berth.simulate("2x24G")
    leases = ["--gpu-mem", "auto"], ["--gpu-mem", "4G"]
    jobs = [berth.submit(*lease, "--", *SCRIPT, "find_batch_size") for lease in leases]
    assert [outcomes(berth.finish(job)) for job in jobs] == [["done"]] * 2
    assert [reports(berth.log(job)) for job in jobs] == [
        [{"batch_size": 256}],
        [{"batch_size": 64}],
    ]


@pytest.mark.parametrize("start_method", ["popen", "spawn"])  # the strategies ddp and ddp_spawn
def test_ranks_take_the_leased_cards_and_the_jobs_port(berth, start_method):
    command = f"echo $MASTER_PORT >port; exec {' '.join(SCRIPT)} ranks {start_method}"
    lease = ["--gpus", 2, "--devices", "1,2", "--gpu-mem", "2G"]
    run = Host(berth).run("berth", "run", *lease, "--", "sh", "-c", command)
    ranks = sorted((it["rank"], it["card"], it["port"]) for it in reports(run.stdout))
    assert ranks == [(0, 1, berth.read("port")), (1, 2, berth.read("port"))]


def test_a_cancelled_job_saves_and_a_retry_resumes(berth):
    job = berth.submit("--grace", "1m", "--", *SCRIPT, "resume")
    until(lambda: len(steps(berth.log(job))) > 3)
    berth("cancel", job)
    assert outcomes(berth.finish(job)) == ["cancelled"]
    reached = steps(berth.log(job))[-1]
    berth.open("enough")
    berth("retry", job)
    assert berth.finish(job)["state"] == "done"
    assert reports(berth.log(job))[0] == {"start": reached}


def test_a_job_that_gives_way_saves_and_resumes(berth):
    berth.simulate("24G")
    job = berth.submit("--preemptible", "--grace", "1m", "--", *SCRIPT, "resume")
    until(lambda: len(steps(berth.log(job))) > 3)
    berth("run", "--priority", 1, "--", "puppet", "alloc=22G", "touch=enough")
    assert outcomes(berth.finish(job)) == ["preempted", "done"]
    reached = steps(berth.log(job, "--attempt", 1))[-1]
    assert reports(berth.log(job))[0] == {"start": reached}


def test_a_job_that_is_restarted_while_it_waits_for_memory_saves_and_resumes(berth):
    berth.simulate("24G")
    _, job = berth.start_beside("alloc=9G await=grow alloc=12G", *SCRIPT, "resume")
    berth.open("more")
    until(lambda: "waits" in berth.why(job))
    reached = steps(berth.log(job))[-1]
    berth.open("enough")
    berth.open("grow")
    assert outcomes(berth.finish(job)) == ["restarted", "done"]
    assert reports(berth.log(job))[0] == {"start": reached}


def test_the_csv_log_stops_a_slow_learner_early(berth):
    options = ["--gpus", 0, "--max-parallel", 1, "--stop-early", "val_loss:min"]
    trials = berth.cwd / "trials.csv"
    trials.write_text("rate,epochs\n0.05,4\n0.001,1000000\n")
    command = [*SCRIPT, "learn", "{rate}", "runs/{berth.id}", "{epochs}"]
    berth("sweep", *options, "--metrics-from", "runs/{berth.id}", f"@{trials}", "--", *command)
    assert berth.states(1) == ["done", "pruned"]


def test_a_trial_that_resumes_has_one_curve(berth):
    options = ["--gpus", 0, "--retries", 1, "--env", "CRASH_IN=1"]
    job = berth.submit(*options, "--", *SCRIPT, "learn", 0.05, "{berth.dir}")
    assert outcomes(berth.finish(job)) == ["exit", "done"]
    curve = berth.json("metrics", job)[0]["curves"]["val_loss"]
    assert curve == [[4 * n - 1, pytest.approx(0.9 ** (8 * n), rel=1e-3)] for n in range(1, 9)]
