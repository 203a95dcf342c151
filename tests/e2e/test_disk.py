"""What jobs leave on disk: `berth doctor` counts it, and `berth rm --folders` deletes snapshots."""

import shutil
from pathlib import Path

from test_snapshot import HOLD, output_of, snapshots, write


def test_a_snapshot_goes_with_its_jobs_folders_and_the_data_stays(berth):
    write(berth.cwd, {"train.py": "", "data/set.npy": bytes(8 << 20)})
    kept, removed, old = (berth.submit(*HOLD, "--", "true") for _ in range(3))
    berth("rm", kept)
    assert len(snapshots(berth)) == 3
    berth("rm", "--folders", removed)
    assert len(snapshots(berth)) == 2
    berth("cancel", old)
    berth("rm", "--folders", "--older-than", "1ms")
    assert len(snapshots(berth)) == 1
    assert (berth.cwd / "data/set.npy").stat().st_size == 8 << 20


def test_a_snapshot_stays_while_a_job_of_any_store_has_it(berth):
    write(berth.cwd, {"train.py": ""})
    first = berth.submit(*HOLD, "--", "pwd")
    inside = output_of(berth, first).strip()
    elsewhere = {"BERTH_HOME": str(berth.folder / "other")}
    second = berth.submit("--hold", "--", "true", cwd=inside)
    third = berth.submit("--hold", "--", "true", cwd=inside, env=elsewhere)
    berth("submit", "--gpus", "99", "--", "true", cwd=inside, code=2)
    berth("rm", "--folders", first, second)
    assert Path(inside, "train.py").exists()
    berth("rm", "--folders", third, env=elsewhere)
    assert not snapshots(berth)


def test_a_submission_that_races_with_the_removal_keeps_the_snapshot_or_is_refused(berth):
    write(berth.cwd, {"train.py": ""})
    for _ in range(10):
        first = berth.submit(*HOLD, "--", "pwd")
        inside = output_of(berth, first).strip()
        racer = berth.start("berth", "submit", "--hold", "--", "true", cwd=inside)
        berth("rm", "--folders", first)
        second = racer.communicate()[0].strip()
        assert Path(inside, "train.py").exists() == (racer.returncode == 0)
        if second:
            berth("rm", "--folders", second)
        assert not snapshots(berth)


def test_no_job_is_queued_in_a_snapshot_that_is_half_deleted(berth):
    inside = berth.cwd / "one.berth-removed/tree/project"
    inside.mkdir(parents=True)
    assert "has been removed" in berth("submit", "--", "true", cwd=inside, code=2).stderr


def test_a_snapshot_of_an_earlier_release_is_never_removed(berth):
    write(berth.cwd, {"train.py": ""})
    job = berth.submit(*HOLD, "--", "true")
    shutil.rmtree(snapshots(berth)[0] / "holders")
    berth("rm", "--folders", job)
    assert len(snapshots(berth)) == 1


def test_doctor_counts_what_is_on_disk_but_not_linked_data(berth):
    write(berth.cwd, {"train.py": "#" * 200_000, "data/set.npy": bytes(8 << 20)})
    script = (
        "head -c 1M /dev/urandom; cd $BERTH_JOB_DIR; head -c 3M /dev/urandom >model; ln model best"
    )
    berth("wait", berth.submit("--snapshot", "--", "sh", "-c", script))
    disk = berth.json("doctor")["disk"]
    assert (disk["logs"] >> 20, disk["job_folders"] >> 20, disk["complete"]) == (1, 3, True)
    assert 0 < disk["snapshots"] < 8 << 20
    assert "logs take 1 MiB, job folders 3 MiB and snapshots" in berth("doctor").stdout
