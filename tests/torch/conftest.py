import pytest
from rig import BERTH
from torch_rig import RUNTIME, TorchRig


@pytest.fixture
def berth(tmp_path):
    for needed in (BERTH, RUNTIME):
        assert needed.exists(), f"{needed} is missing; run `make test-torch`, or set BERTH_BUILD"
    rig = TorchRig(tmp_path)
    yield rig
    rig.close()
