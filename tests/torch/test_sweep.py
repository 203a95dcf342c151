"""berth's main job: an `auto` sweep of an ordinary training script."""

from rig import GIB, REPO, RESERVE, outcomes, until

EXAMPLE = REPO / "examples" / "train_torch.py"

# A trial here is over in seconds, which go to importing PyTorch, and berth rightly packs no trials
# while the host's cores are busy. So each stays, with its memory, as a longer one would.
LINGER = """
    import atexit, os, time

    @atexit.register
    def linger():
        open(f"trained-{os.environ['BERTH_JOB_ID']}", "w").close()
        while not os.path.exists("gate"):
            time.sleep(0.05)
"""


def test_an_auto_sweep_packs_a_card_and_restarts_no_trial_of_a_known_size(berth):
    berth.simulate("24G").script(LINGER, "sitecustomize.py")
    sweep = berth.sweep(
        *("--hold", "--gpu-mem", "auto", "seed=0,1", "batch-size=128,512,2048"),
        *("--", "python", EXAMPLE, "--steps", 5),
        env={"PYTHONPATH": str(berth.cwd), "BERTH_TEST_LAUNCH_US": "100"},
    )
    first_five = [f"{sweep}.{number}" for number in range(1, 6)]
    berth("release", *first_five)
    for trial in first_five:
        until((berth.cwd / f"trained-{trial}").exists, f"trial {trial} to train")

    # On a busy machine, the sixth trial's turn can come before the third has shown their common
    # size. So it is held until the fourth has settled, which berth shows by cutting its lease.
    until(lambda: berth.jobs(sweep)[3]["gpu_mem"] < 2 * GIB, "the fourth trial to settle")
    berth("release", sweep)

    # Five share the card. The sixth is known to be too large to join them, so it is not tried.
    *running, waiting = berth.jobs(sweep)
    assert [trial["state"] for trial in running] == ["running"] * 5
    assert sum(trial["gpu_mem"] for trial in running) <= 24 * GIB - RESERVE
    assert "waits for about" in berth.why(waiting["id"]) and waiting["attempts"] == 0

    berth.open()
    berth("wait", sweep)
    trials = berth.jobs(sweep)
    assert [outcomes(trial) for trial in trials] == [["done"]] * 6
    small, medium, large = (trial["gpu_mem_peak"] for trial in trials[:3])
    assert 2 * small < medium < large / 2
    for trial in trials:
        assert trial["metrics"].keys() == {"step", "loss", "val_loss", "val_acc"}
    for trial in trials[3:]:
        assert trial["gpu_mem_peak"] <= trial["gpu_mem"] < trial["gpu_mem_peak"] + GIB


def test_the_example_learns_on_the_cpu(berth):
    job = berth.submit("--gpus", 0, "--", "python", EXAMPLE, "--batch-size", 16, "--steps", 40)
    metrics = berth.finish(job)["metrics"]
    assert "Training on cpu" in berth.log(job)
    assert metrics["val_acc"] > 0.5  # guessing gets 0.1
