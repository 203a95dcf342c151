"""What the Dask tests share."""

import importlib.util
import sys
from pathlib import Path

import pytest
from isolation import Host
from rig import PATIENCE, REPO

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


def run_scenario(host, module, *arguments):
    """Run a module of scenarios as a user's program, and return what it logged."""
    child = host.start(sys.executable, Path(__file__).with_name(f"{module}.py"), *arguments)
    _, log = child.communicate(timeout=2 * PATIENCE)  # Some have to outlast Dask's timeouts.
    assert child.returncode == 0, log
    return log
