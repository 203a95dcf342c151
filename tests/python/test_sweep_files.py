"""Client.sweep_file(), and the call of the C API that does the same."""

import ctypes
import logging

import pytest
from berth import Refused
from rig import BUILD

TEXT = """\
program: train.py
method: random
metric: {name: loss}
parameters:
  lr: {values: [1e-5, 1e-3]}
  depth: {value: 2}
berth:
  gpu_mem: auto
"""


@pytest.fixture
def path(rig):
    (rig.cwd / "sweep.yaml").write_text(TEXT)
    (rig.cwd / "train.py").write_text("import sys; print('loss:', sys.argv[1].split('=')[1])")
    return rig.cwd / "sweep.yaml"


def test_a_file_runs_as_it_is(client, path, caplog):
    with caplog.at_level(logging.INFO, "berth"):
        batch = client.sweep_file(path)
    assert client.wait(batch)
    assert [job.params["lr"] for job in client.results(batch)] == ["1e-05", "0.001"]
    assert "has no run_cap" in caplog.text


@pytest.mark.parametrize("params", [{"lr": 0.5, "amp": [True]}, ["lr=0.5", "amp=switch:on"]])
def test_arguments_override_the_file(client, path, params):
    plan = client.sweep_file(path, params, ["echo"], gpus=0.5, dry_run=True)
    assert plan.commands == [["echo", "--lr=0.5", "--depth=2", "--amp"]]


def test_the_program_is_in_cwd_and_the_file_is_here(client, path, rig):
    (rig.cwd / "sub").mkdir()
    with pytest.raises(Refused, match="line 1: cannot find the program"):
        client.sweep_file("sweep.yaml", cwd="sub")
    (rig.cwd / "train.py").rename(rig.cwd / "sub/train.py")
    assert client.wait(client.sweep_file("sweep.yaml", cwd="sub"))


def test_c_takes_the_file_as_an_option(client, path):
    library = ctypes.CDLL(str(BUILD / "lib/libberth.so"))
    library.berth_open.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(library.berth_open(None))
    options = (ctypes.c_char_p * 3)(b"file=sweep.yaml", b"hold", None)
    assert library.berth_sweep(handle, options, None, None, None, None) == 0
    library.berth_close(handle)
    assert [job.state for job in client.jobs()] == ["held", "held"]
