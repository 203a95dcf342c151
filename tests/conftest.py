import pytest
from rig import BERTH, Rig


def pytest_collection_modifyitems(items):
    """Start with the tests that ask for most time, so that none of them is left for the end."""

    def time_limit(item):
        marker = item.get_closest_marker("timeout")
        return marker.args[0] if marker and marker.args else 0

    items.sort(key=time_limit, reverse=True)


@pytest.fixture
def berth(tmp_path):
    assert BERTH.exists(), f"{BERTH} is missing; run `make test`, or set BERTH_BUILD"
    rig = Rig(tmp_path)
    yield rig
    rig.close()
