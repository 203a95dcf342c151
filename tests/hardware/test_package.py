"""berth's Python package, whose workers hold leases as jobs do."""

import importlib.util

import pytest
from hardware_rig import OUT_OF_MEMORY, SHARE, command


def test_an_executor_holds_its_tasks_to_their_share(berth):
    if not all(map(importlib.util.find_spec, ("berth", "cloudpickle"))):
        pytest.skip("berth's Python package is not installed")
    job = berth.spawn(command("with_executor.allocate", SHARE), berth.env)
    assert job.report().errors == [0, OUT_OF_MEMORY]
    job.finish()
