import pytest
from lab import IDLE_QUIETLY, Lab


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path, IDLE_QUIETLY)
    yield lab
    lab.close()
