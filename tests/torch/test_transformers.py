"""Hugging Face's Trainer, `device_map` and accelerate. The scripts are in with_*.py."""

from isolation import Host
from rig import CONTEXT, GIB, MIB, REPO, RESERVE, outcomes, until
from torch_rig import reports, steps

SCRIPT = ["python", "-m", "with_transformers"]
RANK = REPO / "tests" / "torch" / "with_accelerate.py"


def test_batch_size_finders_agree_on_a_share_an_auto_lease_and_a_card_of_that_size(berth):
    berth.simulate("1x24G,2x4608M")  # a small card has 4 GiB beside the driver's reserve
    leases = [["--gpu-mem", "4G"], ["--gpu-mem", "auto"], ["--no-guard"]]
    jobs = [
        berth.submit(*lease, "--devices", gpu, "--", *SCRIPT, "find_batch_size")
        for gpu, lease in enumerate(leases)
    ]
    assert [outcomes(berth.finish(job)) for job in jobs] == [["done"]] * 3
    [share], [auto], [bare] = (reports(berth.log(job)) for job in jobs)
    assert share == auto == bare
    assert 32 < bare["trainer"] < 96 and 50_000 < bare["accelerate"] < 100_000


def test_device_map_keeps_within_the_shares(berth):
    def load(*lease):
        [facts] = reports(berth("run", *lease, "--", *SCRIPT, "load").stdout)
        return [round((size + CONTEXT) / GIB) for size in facts["offered"]], facts["places"]

    assert load("--gpu-mem", "3G", "--peers") == ([3], ["0", "cpu"])
    assert load("--gpu-mem", "3G", "--gpus", 2) == ([3, 3], ["0", "1"])


def test_device_map_is_offered_the_whole_card_under_auto(berth):
    """If it were shown less it would not fail, but silently leave layers on the CPU."""
    berth.simulate("24G")
    command = ["sh", "-c", 'puppet await=go; exec "$@"', "-", *SCRIPT, "load"]
    berth.open("go")
    alone = berth.submit("--gpu-mem", "auto", "--", *command)
    berth("wait", alone)

    # The neighbour comes second, since an `auto` job joins none while the host's cores are busy.
    (berth.cwd / "go").unlink()
    beside = berth.reach(berth.submit("--gpu-mem", "auto", "--", *command), "running")["id"]
    neighbour = berth.submit("--gpu-mem", "19G", "--", "puppet", "alloc=18G", "await=gate")
    until(lambda: berth.show(neighbour)["gpu_mem_peak"], "the neighbour's memory")
    berth.open("go")
    for job in alone, beside:
        assert outcomes(berth.finish(job)) == ["done"]
        [facts] = reports(berth.log(job))
        assert facts == {"offered": [24 * GIB - RESERVE - CONTEXT - 2 * MIB], "places": ["0"]}


def test_a_trainer_that_is_restarted_for_room_saves_and_resumes(berth):
    berth.simulate("24G")
    older, job = berth.start_beside("alloc=2G await=grow alloc=16G", *SCRIPT, "resume")
    berth.open("grow")
    assert outcomes(berth.finish(older)) == ["done"]
    berth.open("enough")
    assert outcomes(berth.finish(job)) == ["restarted", "done"]
    reached = steps(berth.log(job, "--attempt", 1))[-1]
    # It saves as soon as it can, and then finishes the step that it is in.
    assert reached > 1 and reports(berth.log(job))[0]["start"] in (reached - 1, reached)


def test_accelerates_launchers_run_side_by_side(berth):
    """Both would take port 29500 if left to themselves."""
    host = Host(berth)
    launch = f"exec accelerate launch --main_process_port $MASTER_PORT {RANK}"
    commands = {"1,2": ["sh", "-c", launch], "0,3": ["python", RANK, "notebook"]}
    jobs = [
        host.run("berth", "submit", "--gpus", 2, "--devices", gpus, "--", *command).stdout.strip()
        for gpus, command in commands.items()
    ]
    for job in jobs:
        until(lambda job=job: len(reports(berth.log(job))) == 2, f"the ranks of job {job}")
    berth.open()
    berth("wait", "--all")
    ranks = [reports(berth.log(job)) for job in jobs]
    assert [{rank["card"] for rank in job} for job in ranks] == [{1, 2}, {0, 3}]
    assert len({rank["port"] for job in ranks for rank in job} - {"29500"}) == 2
