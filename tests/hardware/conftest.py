import importlib.util
import shutil

import pytest
from hardware_rig import SIMULATED, Berth

pytest.register_assert_rewrite("promises")


def pytest_report_header():
    return f"berth: {shutil.which('berth')}, on {'SIMULATED' if SIMULATED else 'real'} GPUs"


@pytest.fixture(scope="session")
def gpus():
    """The cards that nobody else is using. A driver that is installed and broken is a failure."""
    if not shutil.which("berth"):
        pytest.skip("berth is not on the PATH")
    berth = Berth()
    try:
        return berth.idle_gpus() or pytest.skip("there is no idle NVIDIA GPU of 9 GiB or more")
    finally:
        berth.close()


@pytest.fixture
def gpu(gpus):
    return gpus[0]


@pytest.fixture
def berth(gpu):
    """Its jobs run on `gpu`."""
    made = Berth()
    made.env["CUDA_VISIBLE_DEVICES"] = gpu.uuid
    yield made
    made.close()


@pytest.fixture
def two_gpus(berth, gpus):
    if len(gpus) < 2:
        pytest.skip("there is only one idle GPU")
    berth.env["CUDA_VISIBLE_DEVICES"] = f"{gpus[0].uuid},{gpus[1].uuid}"


@pytest.fixture(scope="module")
def framework(request, gpus):
    """Skips unless the FRAMEWORK that the module names reaches a GPU without the guard."""
    name = request.module.FRAMEWORK
    if SIMULATED:
        pytest.skip(f"{name} cannot run on the simulator")
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed")
    berth = Berth()
    try:
        if not berth.run(["--no-guard", "--devices", gpus[0].uuid], f"with_{name}.probe").has_gpu:
            pytest.skip(f"this {name} cannot use the GPU, even without the guard")
    finally:
        berth.close()
