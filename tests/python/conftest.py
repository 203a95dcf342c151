import os
import sys
import textwrap
from unittest import mock

import pytest
from rig import REPO

sys.path.insert(0, str(REPO / "python"))


@pytest.fixture
def rig(berth, monkeypatch):
    """A private berth that this process uses too. It finds the build through the rig's PATH."""
    berth.env["PYTHONPATH"] = f"{REPO}/python:{REPO}/tests/python"
    monkeypatch.chdir(berth.cwd)
    with mock.patch.dict(os.environ, berth.env, clear=True):
        yield berth


@pytest.fixture
def client(rig):
    from berth import Client

    return Client()


@pytest.fixture
def script(rig):
    """Write a script, and return the command that runs it."""

    def write(source):
        (rig.cwd / "script.py").write_text(textwrap.dedent(source))
        return sys.executable, "script.py"

    return write
