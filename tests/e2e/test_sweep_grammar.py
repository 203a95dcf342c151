"""From typed parameters and saved files to the commands that run."""

import json
import shlex

import pytest

GRAMMAR = [
    ("w=100,200", "100 200"),
    ("w=[100,200]", "100 200"),
    ("w=[100, 200]", "100 200"),
    ("w=100", "100"),
    ('w=["a,b",c]', "a,b c"),
    ("w=1e-3,010,1.10,yes", "1e-3 010 1.10 yes"),
    ("w=range[4]", "0 1 2 3"),
    ("w=range[1:4]", "1 2 3 4"),
    ("w=range:1:4", "1 2 3 4"),
    ("w=range[0:5:2]", "0 2 4"),
    ("w=range[5:1:-2]", "5 3 1"),
    ("w=range[0.1:0.3:0.1]", "0.1 0.2 0.3"),
    ("w=linspace[1:10]", "1.0 3.25 5.5 7.75 10.0"),
    ("w=linspace[0:1:3]", "0.0 0.5 1.0"),
    ("w=logspace[-4:-1:4]", "0.0001 0.001 0.01 0.1"),
    ("w=logspace[0:3:4:2]", "1.0 2.0 4.0 8.0"),
]

CLEAN = "lr,name\n1e-3,small\n1e-4,big one\n"
SAVED = {
    "clean": CLEAN.encode(),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": CLEAN.replace(",", " ; ").encode(),
    "title": ("My trials\n\n" + CLEAN.replace("\n", "\n\n")).encode(),
    "json": b'\xef\xbb\xbf[{"lr": 1e-3, "name": "small"},\r\n{"lr": 1e-4, "name": "big one"}]',
}


def planned(berth, *args):
    return [shlex.split(line) for line in berth("sweep", "--dry-run", *args).stdout.splitlines()]


def test_each_form_gives_its_values(berth):
    for typed, values in GRAMMAR:
        expected = [["echo", f"--w={value}"] for value in values.split()]
        assert planned(berth, typed, "--", "echo") == expected, typed
    assert berth.jobs() == []


@pytest.mark.parametrize(
    ("typed", "low", "high"),
    [("w=uniform[0.0:1.0]", 0, 1), ("w=loguniform[1e-5:1e-2]", 1e-5, 1e-2)],
)
def test_random_values_repeat_with_their_seed(berth, typed, low, high):
    def draw(*options):
        return [float(words[1]) for words in planned(berth, *options, typed, "--", "echo", "{w}")]

    values = draw("--sample-seed", 7)
    assert len(set(values)) == 20
    assert all(low <= value <= high for value in values)
    assert draw("--sample-seed", 7) == values != draw("--sample-seed", 8)
    assert len(draw("--max-trials", 3)) == 3


def test_a_bad_parameter_is_named(berth):
    for params in (["window=range[a:b]"], ["window=[1,2"], ["window=1", "window=2"]):
        message = berth("sweep", *params, "--", "echo", code=2).stderr
        assert "window" in message
        assert message.count("\n") == 1
    assert berth.jobs() == []


def test_files_are_read_as_people_save_them(berth):
    expected = [
        ["echo", f"--lr={lr}", f"--name={name}", f"--seed={seed}"]
        for lr, name in (("1e-3", "small"), ("1e-4", "big one"))
        for seed in (1, 2)
    ]
    for kind, content in SAVED.items():
        name = "trials.json" if kind == "json" else "trials.csv"
        (berth.cwd / name).write_bytes(content)
        assert planned(berth, f"@{name}", "seed=1,2", "--", "echo") == expected, kind


def test_an_ambiguous_file_is_refused_by_line(berth):
    (berth.cwd / "trials.csv").write_text("a,b\n1,2\n1,2,3\n")
    assert "trials.csv, line 3" in berth("sweep", "@trials.csv", "--", "echo", code=2).stderr


def test_values_go_in_place_or_in_the_form_given(berth):
    assert planned(berth, "a=1", "b=2", "--", "echo", "x{a}", "${a}", "{other}") == [
        ["echo", "x1", "${a}", "{other}", "--b=2"]
    ]
    assert planned(berth, "--pass", "-{name} {value}", "a=x y", "--", "echo") == [
        ["echo", "-a", "x y"]
    ]
    assert planned(berth, "amp=switch:off:on", "--", "echo") == [["echo"], ["echo", "--amp"]]


def test_a_dry_run_lists_what_then_runs(berth):
    args = ["--max-trials", 5, "--sample-seed", 1, "a=range:9", "b=x y,$z", "--", "echo"]
    listed = planned(berth, *args)
    ran = json.loads(berth("sweep", "--json", *args).stdout)
    assert [job["command"] for job in ran] == listed
    assert len(listed) == 5


def test_a_dry_run_says_what_limits_the_pace(berth):
    for options, verdict in (
        ([], "4 at once, limited by GPUs"),
        (["--gpu-mem", "10G"], "8 at once, limited by GPU memory"),
        (["--max-parallel", 2], "2 at once, limited by --max-parallel"),
    ):
        assert verdict in berth("sweep", "--dry-run", *options, "w=range:20", "--", "echo").stderr


def test_each_trial_has_its_own_id_and_folder(berth):
    script = 'echo "$0" > "$1/mine"'
    command = ["sh", "-c", script, "{berth.id}", "{berth.dir}"]
    for job in json.loads(berth("sweep", "--json", "w=1,2,3", "--", *command).stdout):
        assert (berth.cwd / job["folder"] / "mine").read_text() == job["id"] + "\n"


HYDRA_APP = """
import json, hydra
from hydra.core.hydra_config import HydraConfig

@hydra.main(version_base=None, config_path=".", config_name="config")
def main(config):
    print(json.dumps([config.lr, config.tag, config.amp, HydraConfig.get().runtime.output_dir]))

main()
"""


def test_real_hydra_gets_typed_values_and_a_folder_a_trial(berth):
    pytest.importorskip("hydra", reason="hydra-core is not installed")
    (berth.cwd / "app.py").write_text(HYDRA_APP)
    (berth.cwd / "config.yaml").write_text("lr: 1\ntag: x\namp: false\n")
    params = ["lr=1e-3", """tag="a,b","it's (b)=c\"""", "amp=switch:on"]
    done = berth("sweep", "--json", "--pass", "hydra", *params, "--", "python", "app.py")
    for job, tag in zip(json.loads(done.stdout), ["a,b", "it's (b)=c"], strict=True):
        assert json.loads(berth.log(job["id"])) == [0.001, tag, True, job["folder"]]
    assert not (berth.cwd / "outputs").exists()
