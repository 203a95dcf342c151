"""--snapshot: source is copied, data is not, and paths still work."""

import json
import shutil
from pathlib import Path

import pytest

HOLD = ("--snapshot", "--hold")


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshots(berth):
    return list((berth.folder / "state").glob("simulated/*/snapshots/*"))


def output_of(berth, job):
    berth("release", job)
    berth("wait", job)
    return berth.log(job)


def test_each_job_runs_the_code_of_its_submission(berth):
    write(berth.cwd, {"train.py": "import pkg.model", "pkg/model.py": "print('first')"})
    first = berth.submit(*HOLD, "--", "python", "train.py")
    write(berth.cwd, {"pkg/model.py": "print('second')"})
    second = berth.sweep(*HOLD, "w=1", "--", "python", "train.py")
    shutil.rmtree(berth.cwd / "pkg")
    assert output_of(berth, first) == "first\n"
    assert output_of(berth, second).endswith("second\n")
    assert berth.show(first)["cwd"] == str(berth.cwd)


def test_data_is_named_and_reached_but_not_copied(berth):
    data = {
        "data/small.txt": "a",
        "weights.pt": b"\0",
        "table.csv": "b",
        "big.txt": "c" * (2 << 20),
    }
    write(
        berth.cwd,
        data | {"../beside/x": "d", "data.py": "", "venv/pyvenv.cfg": "", "venv/a.py": ""},
    )
    paths = [*data, "../beside/x"]
    submitted = berth("submit", *HOLD, "--", "cat", *paths)
    assert "big.txt, data/, table.csv, venv/, weights.pt" in submitted.stderr
    write(berth.cwd, {path: f"{i}" for i, path in enumerate(paths)})
    assert output_of(berth, 1) == "01234"


def test_outputs_land_in_the_snapshot_unless_their_folder_was_left_out(berth):
    write(berth.cwd, {"run.sh": "#!/bin/sh\necho $PWD; touch model.pt outputs/model.pt"})
    (berth.cwd / "run.sh").chmod(0o755)
    (berth.cwd / "outputs").mkdir()
    submitted = berth("submit", *HOLD, "--", "./run.sh")
    copy = Path(output_of(berth, 1).strip())
    assert f"the snapshot is {copy};" in submitted.stderr
    assert (copy / "model.pt").exists()
    assert not (berth.cwd / "model.pt").exists()
    assert (berth.cwd / "outputs/model.pt").exists()
    (folder,) = snapshots(berth)
    for path in (folder, copy, copy / "run.sh"):
        assert path.stat().st_mode & 0o077 == 0


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_repository_is_taken_whole_with_its_untracked_source(berth):
    source = ["lib/tracked.py", "lib/untracked.py", "lib/ignored.py", "data/loader.py", "a.yaml"]
    ignored = ["cache/words.txt", "notes.txt"]
    write(berth.cwd, dict.fromkeys([*source, *ignored, "exp/main.py"], "old\n"))
    write(berth.cwd, {".gitignore": "ignored.py\ncache\nnotes.txt\n"})
    berth.run("sh", "-c", "git init -q && git add lib/tracked.py")
    paths = [f"../{path}" for path in source + ignored]
    berth.submit(*HOLD, "--", "cat", *paths, cwd=berth.cwd / "exp")
    write(berth.cwd, dict.fromkeys(source + ignored, "new\n"))
    assert output_of(berth, 1).split() == ["old"] * len(source) + ["new"] * len(ignored)


def test_pythonpath_leads_to_the_copy_and_an_absolute_script_is_pointed_out(berth):
    write(berth.cwd, {"src/lib.py": "print('old')", "main.py": "import lib"})
    env = {"PYTHONPATH": f"/nowhere:{berth.cwd}/src"}
    submitted = berth("submit", *HOLD, "--", "python", berth.cwd / "main.py", env=env)
    assert "main.py is the live file" in submitted.stderr
    write(berth.cwd, {"src/lib.py": "print('new')"})
    assert output_of(berth, 1) == "old\n"


def test_odd_names_and_looping_links_are_no_trouble(berth):
    odd = "a \n\x1b[2J\udcff"
    write(berth.cwd, {f"{odd}/b.py": "old", f"{odd}.csv": ""})
    (berth.cwd / "loop").symlink_to(".")
    (berth.cwd / "dangling").symlink_to("nowhere")
    submitted = berth("submit", *HOLD, "--", "cat", f"{odd}/b.py")
    assert r"a \n\x1b[2J\xff.csv" in submitted.stderr
    write(berth.cwd, {f"{odd}/b.py": "new"})
    assert output_of(berth, 1) == "old"


def test_history_knows_one_snapshots_trials_in_the_next(berth):
    berth("sweep", "--snapshot", "w=1,2", "--", "true")
    grown = berth("sweep", "--json", "--snapshot", "--skip-done", "w=1,2,3", "--", "true")
    assert [job["params"] for job in json.loads(grown.stdout)] == [{"w": "3"}]


def test_work_that_is_not_queued_leaves_no_snapshot(berth):
    write(berth.cwd, {"a.py": "", "a.csv": ""})
    berth("sweep", "w=1", "--", "true")
    berth("submit", "--snapshot", "--gpus", 9, "--", "true", code=2)
    berth("sweep", "--snapshot", "--skip-done", "w=1", "--", "true")
    assert "a.csv" in berth("submit", "--snapshot", "--dry-run", "--", "true").stderr
    assert snapshots(berth) == []
