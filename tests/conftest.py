import pytest
from rig import BERTH, Rig


@pytest.fixture
def berth(tmp_path):
    assert BERTH.exists(), f"{BERTH} is missing; run `make test`, or set BERTH_BUILD"
    rig = Rig(tmp_path)
    yield rig
    rig.close()
