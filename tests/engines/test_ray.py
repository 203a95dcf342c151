"""berth.ray under a real Ray, on simulated GPUs of 24 GiB."""

import importlib.util
import json
import sys
from pathlib import Path

import pytest
from isolation import Host
from rig import BUILD, CONTEXT, GIB, REPO, RESERVE, until

# All of a Ray is one session, which gets a small part of a machine that other tests keep busy.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SCENARIOS = Path(__file__).with_name("ray_scenarios.py")
CAPACITY = 24 * GIB - RESERVE
QUARTER = {"total": CAPACITY // 4, "5G": True, "2G more": False}
FREE_HALF = CAPACITY // 2 - CONTEXT

SETTINGS = {
    "LD_LIBRARY_PATH": f"{BUILD}/lib/berth/sim",
    "PYTHONPATH": f"{REPO}/python",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps it from looking for a route out
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
}


@pytest.fixture
def host(berth):
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is missing; install tests/engines/requirements-ray.txt")
    berth.simulate("2x24G").env |= SETTINGS
    (berth.folder / "ray_bootstrap_config.yaml").write_text("{}\n")  # no metadata probe with this
    return Host(berth)


def play(host, *scenario, under=()):
    """Many trials take longer than the rig's patience, so pytest's own limit bounds this."""
    driver = host.start(*under, sys.executable, SCENARIOS, *scenario)
    out, err = driver.communicate()
    assert driver.returncode == 0, out + err
    return json.loads((host.rig.cwd / "result.json").read_text())


def test_tasks_and_actors_are_held_to_their_fraction(host):
    seen = play(host, "tasks")
    assert seen["task"] == seen["actor"] == seen["generator"] == QUARTER
    assert seen["child"].split() == ["refused", "ok"]
    assert seen["whole"] == {"total": 24 * GIB, "5G": True, "2G more": True}
    assert seen["no gpu"] == "ran"
    assert "started CUDA before" in seen["too late"]
    assert "ray.init(runtime_env=berth.ray.runtime_env())" in seen["unguarded"]
    # Another test's worker may have one there for a moment.
    until(lambda: not list(Path("/dev/shm").glob("berth-*.ledger")), "the ledgers to go")


def test_the_runtime_env_alone_caps_every_worker_even_inside_a_job(host):
    seen = play(host, "every_worker", under=("berth", "run", "--gpus", 2, "--"))
    assert seen["plain"] == seen["larger"] == QUARTER
    assert seen["smaller"]["total"] == CAPACITY // 8
    assert seen["trainable"] == CAPACITY // 8
    assert host.rig.show(1)["gpu_mem_peak"] > 5 * GIB


def test_work_waits_for_the_memory_of_the_work_before_it(host):
    assert play(host, "handovers") == {
        "whole": CAPACITY - CONTEXT,
        "two": {"begun": 1, "found": [FREE_HALF] * 2},
        "neighbour": FREE_HALF,
        "task": FREE_HALF,
        "actor": FREE_HALF,
        "trial": FREE_HALF,
    }


def test_a_task_outwaits_a_worker_that_takes_15_seconds_to_exit(host):
    assert play(host, "slow_exit") == FREE_HALF


def test_a_wait_is_bounded_and_happens_only_where_it_can_help(host):
    seen = play(host, "waits")
    waited = {name for name, each in seen.items() if each["waited"]}
    assert waited == {"stranger", "old driver", "reused, crowded"}
    assert waited == {name for name, each in seen.items() if each["said"]}
    [warning] = seen["stranger"]["said"]
    assert "still hold 8192 MiB of this work's 12032 MiB on GPU 0" in warning
    assert not seen["stranger"]["cuda"]


@pytest.mark.parametrize(
    ("machine", "order", "found"),
    [
        ("24G,40G,fastest=1", "PCI_BUS_ID", 24),
        ("24G,40G,fastest=1", "FASTEST_FIRST", None),
        ("24G,40G,denied=0", "PCI_BUS_ID", 40),
        ("24G,init=18", "PCI_BUS_ID", None),
    ],
)
def test_work_never_waits_for_a_gpu_that_may_not_be_its_own(host, machine, order, found):
    source = """if True:
        from berth.ray._claims import Claim, _measure
        room = _measure("0", Claim(["0"], 1, ""), [])
        print(room and room.share)"""
    host.rig.simulate(machine)
    done = host.run(sys.executable, "-c", source, env={"CUDA_DEVICE_ORDER": order})
    assert done.stdout.strip() == str(found and found * GIB - RESERVE)


@pytest.mark.timeout(1200)
def test_64_greedy_trials_finish_and_one_that_is_too_large_fails_alone(host):
    trials = play(host, "tuner", "capped", *[10] * 8, 13, *[10] * 56)
    assert [each for each in trials if each["gib"] == 10] == [{"gib": 10, "error": ""}] * 64
    [large] = (each for each in trials if each["gib"] == 13)
    assert "CUDA error 2" in large["error"]


def test_without_berth_greedy_trials_kill_each_other(host):
    errors = [each["error"] for each in play(host, "tuner", "plain", *[10] * 6)]
    assert sum("CUDA error 2" in error for error in errors) >= 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("runtime_env(gpus=2)", "not a fraction of one GPU"),
        ("runtime_env(gpus='half')", "not a fraction of one GPU"),
        ("capped(ray.remote(lambda: 1))", "below @ray.remote"),
    ],
)
def test_a_mistake_is_named(host, call, message):
    done = host.run(sys.executable, "-c", f"import ray, berth.ray; berth.ray.{call}", code=1)
    assert message in done.stderr


def test_an_unsupported_version_of_ray_is_named(host):
    source = "import ray; del ray.WORKER_MODE; import berth.ray"
    assert "has changed WORKER_MODE" in host.run(sys.executable, "-c", source, code=1).stderr


def test_a_missing_ray_names_the_extra(berth):
    source = "import sys; sys.modules['ray'] = None; import berth.ray"
    done = berth.run(sys.executable, "-c", source, env=SETTINGS, code=1)
    assert "pip install 'berth-gpu[ray]'" in done.stderr
