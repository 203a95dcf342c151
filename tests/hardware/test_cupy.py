"""berth's promises, to CuPy."""

import promises
import pytest

FRAMEWORK = "cupy"
pytestmark = pytest.mark.usefixtures("framework")


def test_it_sees_the_share_as_the_card(berth):
    promises.check_sees_share_as_card(berth, "with_cupy.look")


def test_a_whole_gpu_looks_as_it_does_without_the_guard(berth):
    promises.check_sees_whole_gpu_unchanged(berth, "with_cupy.look")


@pytest.mark.parametrize("allocator", ["default", "async", "managed"])
def test_a_share_holds(berth, gpu, allocator):
    promises.check_is_held_to_share(berth, gpu, "with_cupy.fill", allocator)
