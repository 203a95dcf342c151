import shutil

import pytest
from hardware_rig import NO_IDLE_GPU, SIMULATED, Berth

pytest.register_assert_rewrite("promises")


def pytest_report_header():
    return f"berth: {shutil.which('berth')}, on {'SIMULATED' if SIMULATED else 'real'} GPUs"


def pytest_runtest_setup(item):
    if SIMULATED and item.get_closest_marker("computes"):
        pytest.skip("the simulator runs no GPU code, so computed values cannot be compared")


def pytest_sessionfinish(session, exitstatus):
    """A run in which every test skipped has shown nothing, and must not pass for a success."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if (
        exitstatus == 0
        and reporter
        and "skipped" in reporter.stats
        and "passed" not in reporter.stats
    ):
        reporter.write_line("\nNo test ran, so this run has failed.", red=True)
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


@pytest.fixture(scope="session")
def gpus():
    """The cards that nobody else is using. A driver that is installed and broken is a failure."""
    if not shutil.which("berth"):
        pytest.skip("berth is not on the PATH")
    berth = Berth()
    try:
        return berth.idle_gpus() or pytest.skip(NO_IDLE_GPU)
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
    try:
        made.await_idle(gpu)
        yield made
    finally:
        made.close()


@pytest.fixture
def two_gpus(berth, gpus):
    if len(gpus) < 2:
        pytest.skip("there is only one idle GPU")
    berth.env["CUDA_VISIBLE_DEVICES"] = f"{gpus[0].uuid},{gpus[1].uuid}"


@pytest.fixture(scope="module")
def framework(request, gpus):
    """Skips unless the FRAMEWORK that the module names reaches a GPU without the guard."""
    berth = Berth()
    try:
        if obstacle := berth.obstacle_to(request.module.FRAMEWORK, gpus[0]):
            pytest.skip(obstacle)
    finally:
        berth.close()
