"""berth sweep --file, with W&B's sweep files."""

import json
import shutil
import textwrap
from pathlib import Path

import pytest
from rig import REPO

EXAMPLES = REPO / "tests/e2e/sweep_files"

# It finds its values as wandb.init() does. berth writes that YAML so that it is also JSON.
TRAIN = """
import json, os, sys
file = json.load(open(os.environ["WANDB_SWEEP_PARAM_PATH"]))
assert file.pop("wandb_version") == 1
config = {name: entry["value"] for name, entry in file.items()}
names = ("WANDB_MODE", "WANDB_DIR", "WANDB_PROJECT")
seen = {"argv": sys.argv[1:], "config": config} | {name: os.environ.get(name) for name in names}
json.dump(seen, open(os.environ["BERTH_JOB_DIR"] + "/seen", "w"))
print("loss:", abs(config.get("x", 0) - 3))
"""

GRID = """\
program: train.py
method: grid
metric: {name: loss}
parameters:
  x:
    values: [1, 3]
  opt:
    parameters:
      lr: {value: 1e-5}
      tag: {value: "1"}
"""
OPT = {"lr": 1e-5, "tag": "1"}
FILE = ("--file", "sweep.yaml")


def write(berth, text, script=TRAIN):
    (berth.cwd / "sweep.yaml").write_text(textwrap.dedent(text))
    (berth.cwd / "train.py").write_text(script)


def seen(job):
    return json.loads(Path(job["folder"], "seen").read_text())


def planned(berth, *args, **options):
    return [job["command"] for job in berth.json("sweep", "--dry-run", *args, **options)]


def test_a_grid_runs_and_is_ranked_by_its_metric(berth):
    write(berth, GRID + "name: first try\nproject: nets\nentity: us\ndescription: any\n")
    assert berth("sweep", *FILE).stdout.splitlines()[1].split()[0] == "1.2"
    other, best = berth.show("1.1"), berth.show("1.2")
    assert best["params"] == {"x": "3", "opt.lr": "1e-05", "opt.tag": "1"}
    assert (best["name"], other["state"]) == ("first try", "done")
    assert seen(best) == {
        "argv": ["--x=3", f"--opt={OPT}"],
        "config": {"x": 3, "opt": OPT},
        "WANDB_MODE": "offline",
        "WANDB_DIR": best["folder"],
        "WANDB_PROJECT": "nets",
    }


def test_a_search_gives_each_trial_the_values_that_it_reports(berth):
    write(
        berth,
        """
        program: train.py
        method: bayes
        run_cap: 6
        metric: {name: loss, goal: minimize}
        early_terminate: {type: hyperband, max_iter: 100, s: 3}
        parameters:
          x: {min: 0.0, max: 9.0}
          shape: {values: [[1, a], null]}
        """,
    )
    jobs = berth.json("sweep", *FILE)
    assert [job["state"] for job in jobs] == ["done"] * 6
    for job in jobs:
        config = seen(job)["config"]
        assert config["x"] == float(job["params"]["x"])
        assert str(config["shape"]) == job["params"]["shape"]


def test_optimize_turns_a_grid_into_a_search_of_its_values(berth):
    write(berth, GRID.replace("values: [1, 3]", "{min: 1, max: 1000}"))
    jobs = berth.json("sweep", *FILE, "--optimize", "loss:max", "--max-trials", 3)
    assert len({seen(job)["config"]["x"] for job in jobs}) == 3


def test_the_users_own_settings_for_wandb_stand(berth):
    write(berth, GRID + "berth:\n  env: {WANDB_MODE: online}\n")
    env = {"WANDB_DIR": "/elsewhere", "WANDB_SWEEP_PARAM_PATH": "/stale"}
    result = berth("sweep", "--json", *FILE, "x=3", env=env)
    (job,) = json.loads(result.stdout)
    assert (seen(job)["WANDB_MODE"], seen(job)["WANDB_DIR"]) == ("online", "/elsewhere")
    assert "WANDB_DIR is set" in result.stderr


def test_a_retry_in_a_snapshot_gets_its_files_again(berth):
    script = 'cat "$1"; rm -r "$BERTH_JOB_DIR/wandb"; [ $BERTH_ATTEMPT = 2 ]\n'
    command = "command: [sh, '${program}', '${args_json_file}']\n"
    write(berth, GRID + command + "berth: {retries: 1, snapshot: true, hold: true}", script)
    batch = berth("sweep", *FILE).stdout.strip()
    (berth.cwd / "train.py").unlink()
    berth("release", batch)
    berth("wait", batch)
    assert json.loads(berth.log(f"{batch}.2")) == {"x": 3, "opt": OPT}


def test_the_command_line_overrides_the_file(berth):
    write(berth, GRID + "run_cap: 1\nberth: {gpu_mem: auto, detach: true}\n")
    (berth.cwd / "rows.csv").write_text("opt.lr,new\n0.5,\n0.25,b\n")
    typed = ["--gpus", 0.5, "--max-trials", 9, "@rows.csv", "x=7", "--", "echo", "{x}"]
    assert planned(berth, *FILE, *typed) == [
        ["echo", "7", "--opt={'lr': 0.5, 'tag': '1'}"],
        ["echo", "7", "--opt={'lr': 0.25, 'tag': '1'}", "--new=b"],
    ]
    assert len(berth.jobs(berth("sweep", *FILE).stdout.strip())) == 1


@pytest.mark.parametrize(
    "saved",
    [
        GRID.replace("\n", "\r\n").encode("utf-8-sig"),
        GRID.encode("utf-16"),
        ("# caf\xe9\n" + GRID).encode("latin-1"),
        f"```yaml\n{GRID}```\n".encode(),
        b'{\n\t"program": "train.py", "method": "grid",\n\t"parameters": {"x": {"values": [1, 3]},'
        b'"opt": {"value": {"lr": 1e-5, "tag": "1"}}}\n}',
    ],
)
def test_the_way_a_file_was_saved_does_not_matter(berth, saved):
    write(berth, GRID)
    expected = planned(berth, "--file", "-", stdin=GRID)
    (berth.cwd / "sweep.yaml").write_bytes(saved)
    assert planned(berth, *FILE) == expected


def test_odd_values_stay_text(berth):
    write(berth, "")
    text = b'program: train.py\nmethod: grid\nparameters: {v: {value: "{v} $(id) \\e\\n\xff\'"}}'
    (berth.cwd / "sweep.yaml").write_bytes(text)
    (job,) = berth.json("sweep", *FILE)
    value = "{v} $(id) \x1b\n\udcff'"
    assert (seen(job)["argv"], seen(job)["config"]) == ([f"--v={value}"], {"v": value})


def test_macros_are_filled_in_from_the_jobs_environment(berth):
    write(berth, GRID + "command: ['${interpreter}', '${envvar:A}/${envvar:B}/${envvar:C}']")
    folder = berth.folder / "bin"
    folder.mkdir()
    for name in ("python3", "python"):
        (folder / name).symlink_to(shutil.which("true"))
        env = {"PATH": str(folder), "A": "a", "B": "old"}
        assert planned(berth, *FILE, "--env", "B=b", env=env)[0] == [name, "a/b/C"]
    assert "C is not set" in berth("sweep", "--dry-run", *FILE).stderr


def test_a_missing_program_is_refused_unless_it_may_be_a_module(berth):
    (berth.cwd / "sub").mkdir()
    (berth.cwd / "sub/sweep.yaml").write_text(GRID)
    (berth.cwd / "sub/train.py").touch()
    message = "sub/sweep.yaml, line 1: cannot find the program 'train.py'"
    assert message in berth("sweep", "--file", "sub/sweep.yaml", code=2).stderr
    assert message in berth("sweep", "--dry-run", "--file", "sub/sweep.yaml").stderr
    berth("sweep", "--hold", "--file", "sub/sweep.yaml", "--", "python", "-m", "${program}")
    write(berth, GRID + "command: ['${env}', pythn, '${program}']")
    assert "command not found: 'pythn'" in berth("sweep", *FILE, code=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("max_trials: lots", "--max-trials"),
        ("shard: 5/2", "--shard"),
        ("pass: flags", "--pass 'flags' has no {value}"),
        ("mean-over: seed", "--mean-over seed needs a list"),
        ("metric: {loss: '('}", "--metric"),
        ("target: high", "--target"),
        ("stop-early: 'loss:min', rungs: soon", "--rungs needs"),
        ("gpus: 0.5, gpu-mem: auto", "a fraction in --gpus and --gpu-mem"),
    ],
)
def test_a_bad_option_is_refused_with_its_line(berth, options, message):
    write(berth, GRID + f"berth: {{{options}}}")
    assert f"sweep.yaml, line 11: {message}" in berth("sweep", *FILE, code=2).stderr
    assert berth.jobs() == []


def test_a_bad_command_line_is_not_blamed_on_the_file(berth):
    write(berth, GRID + "run_cap: 3")
    assert "line" not in berth("sweep", *FILE, "--max-trials", 0, code=2).stderr
    assert "given twice" in berth("sweep", *FILE, "x=1", "x=2", code=2).stderr
    assert "write --file sweep.yaml" in berth("sweep", "sweep.yaml", code=2).stderr
    assert "cannot read no.yaml" in berth("sweep", "--file", "no.yaml", code=2).stderr


def test_a_seed_repeats_a_random_file_and_draws_as_the_command_line_does(berth):
    keys = "{distribution: log_uniform_values, min: 1e-5, max: 1e-2}"
    write(berth, f"method: random\ncommand: [echo, '${{args}}']\nparameters: {{lr: {keys}}}")
    typed = planned(berth, "--sample-seed", 4, "lr=loguniform:1e-5:1e-2", "--", "echo")
    assert planned(berth, "--sample-seed", 4, *FILE) == typed
    assert "has no run_cap" in berth("sweep", "--dry-run", *FILE).stderr


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("bayes_hyperband", 50),
        ("bayes_inferred", 50),
        ("grid_hydra", 12),
        ("grid_seeds", 24),
        ("random_distributions", 40),
        ("random_nested", 20),
    ],
)
def test_the_example_files_run(berth, name, size):
    for path in ("train.py", "run_classifier.py", "app/train.py", "src/main.py"):
        (berth.cwd / path).parent.mkdir(exist_ok=True)
        (berth.cwd / path).write_text(TRAIN)
    file = ("--file", EXAMPLES / f"{name}.yaml")
    assert len(planned(berth, *file)) == size
    jobs = berth.json("sweep", *file, "--max-trials", 2)
    assert [job["state"] for job in jobs] == ["done", "done"]
