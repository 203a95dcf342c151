"""A sweep file with --remote, which reads it on the caller's side."""

import pytest
import test_remote
from test_sweep_file import FILE, GRID, OPT, seen, write

pytestmark = test_remote.pytestmark
key, box = test_remote.key, test_remote.box


@pytest.mark.parametrize("path", ["-", "../outside.yaml"])
def test_the_file_and_its_options_reach_the_host(berth, box, path):
    text = GRID + "berth: {hold: true, gpus: 0, name: far}\n"
    write(berth, "")
    (berth.folder / "outside.yaml").write_text(text)
    assert berth("sweep", "--file", path, "--name", "near", stdin=text).stdout == "1\n"
    box("release", 1)
    box("wait", 1)
    job = box.show("1.2")
    assert (job["name"], job["gpus"]) == ("near", [])
    assert seen(job)["config"] == {"x": 3, "opt": OPT}


def test_the_host_fills_in_its_variables_and_names_the_line(berth, box):
    write(berth, GRID + "command: [echo, '${envvar:HOME}']\n")
    assert berth.json("sweep", "--dry-run", *FILE)[0]["command"] == ["echo", str(box.folder)]
    write(berth, GRID + "berth: {target: high}\n")
    assert "sweep.yaml, line 11: --target" in berth("sweep", *FILE, code=2).stderr
