"""What the Dask tests share."""

import importlib.util

import pytest
from isolation import Host
from rig import REPO

MARKS = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not importlib.util.find_spec("distributed"),
        reason="Dask is missing; pip install -r tests/engines/requirements-dask.txt",
    ),
]


def dask_host(rig, simulate="2x24G"):
    rig.simulate(simulate)
    rig.env["PYTHONPATH"] = f"{REPO}/python:{REPO}/tests:{REPO}/tests/python:{REPO}/tests/engines"
    rig.env["TMPDIR"] = str(rig.folder)
    return Host(rig)
