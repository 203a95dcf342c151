import pytest
from driver_rig import GUARD, Machine


@pytest.fixture
def machine(tmp_path):
    assert GUARD.exists(), f"{GUARD} is missing; build with -DBERTH_TESTS=ON, or set BERTH_BUILD"
    made = Machine(tmp_path)
    yield made
    made.close()
