"""What sharing a simulated GPU costs, and the trial that feels it."""

import itertools
import os
import re
import signal
import time

import pytest
from driver_rig import GIB, OUT, PATIENCE, until

STEP = 0.02


def start_load(machine, busy):
    puppet = machine.start("puppet", f"busy={busy}", "say=ready", "await=/nonexistent")
    assert puppet.stdout.readline() == b"ready\n"
    return puppet


def step_times(machine, *options):
    trial = machine.start("trial", "--steps", *options)
    times = [time.monotonic() for _ in trial.stdout]
    assert trial.wait() == 0
    return times


def slowdown(machine, busy, steps=10):
    """How many times longer a new trial's steps take than they should alone."""
    times = step_times(machine, f"--busy={busy}", f"--seconds={steps * STEP / 0.9}")
    return (times[-1] - times[0]) / (len(times) - 1) / STEP


def settles_at(measure, expected, rel=0.1):
    """A stall of the host can spoil any one measurement, so this allows several."""
    seen = []
    while len(seen) < 8 and (not seen or seen[-1] != pytest.approx(expected, rel=rel)):
        seen.append(measure())
    assert seen[-1] == pytest.approx(expected, rel=rel), seen


def duration(machine, *command):
    start = time.monotonic()
    machine.run(*command)
    return time.monotonic() - start


@pytest.mark.parametrize(
    ("settings", "busy", "count", "expected"),
    [
        ("", 100, 2, 1.8),
        ("", 12, 8, 1),
        ("sharing=friendly", 100, 2, 1.4),
        ("sharing=hostile", 45, 4, 2.7),
        ("sharing=collapse", 100, 1, 1),
        ("sharing=collapse", 50, 2, 3),
        ("sharing=0.5", 50, 8, 2),
        ("sharing=16", 12, 2, 3.84),
    ],
)
def test_each_sharer_is_slowed_by_the_sum_of_the_loads(machine, settings, busy, count, expected):
    machine.spec = f"24G,{settings}"
    for _ in range(count - 1):
        start_load(machine, busy)
    settles_at(lambda: slowdown(machine, busy), expected)


@pytest.mark.parametrize(("busy", "per_wait"), [(12, 20), (12, 9999), (100, 9999)])
def test_short_kernels_that_overlap_the_host_are_slowed_alike(machine, busy, per_wait):
    machine.spec = f"24G,sharing={150 / busy}"
    settles_at(lambda: duration(machine, "burst", 0.4, busy, per_wait), 0.4)
    start_load(machine, busy)
    settles_at(lambda: duration(machine, "burst", 0.4, busy, per_wait), 3 * 0.4)


def test_other_gpus_and_the_faults_file(machine):
    machine.start("puppet", "device=1", "busy=100", "await=/nonexistent")
    start_load(machine, 50)
    settles_at(lambda: slowdown(machine, 50), 1)
    machine.faults("sharing=2")
    settles_at(lambda: slowdown(machine, 50), 2)


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGKILL])
def test_a_process_that_stops_soon_costs_nothing(machine, stop):
    machine.spec = "24G,sharing=2"
    neighbour = start_load(machine, 100)
    settles_at(lambda: slowdown(machine, 100, steps=5), 4)
    os.kill(neighbour.pid, stop)
    settles_at(lambda: slowdown(machine, 100, steps=30), 1)


def test_loading_data_is_not_slowed(machine):
    machine.spec = "24G,sharing=20"
    start_load(machine, 100)
    job = machine.job().use()
    kernel = job.cuModuleGetFunction(OUT, job.cuModuleLoadData(OUT, b""), b"spin")
    length = job.cuMemHostAlloc(OUT, 8, 0)
    job.call("eval", f"ctypes.memmove({length}, {(10**6).to_bytes(8, 'little')}, 8)")

    def step_after(idle):
        time.sleep(idle)
        start = time.monotonic()
        job.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, length.to_bytes(8, "little"), 0)
        job.cuCtxSynchronize()
        return time.monotonic() - start

    step_after(0)
    assert step_after(0.3) < 20 * 0.3 / 2


def test_an_unfair_gpu_slows_only_the_newest(machine):
    machine.spec = "24G,sharing=1.5,unfair=1"

    def as_the_elder():
        elder = machine.start("trial", "--steps", "--busy=100", "--seconds=0.8")
        elder.stdout.readline()
        newer = start_load(machine, 100)
        times = [time.monotonic() for _ in elder.stdout]
        newer.kill()
        return (times[-1] - times[-20]) / 19 / STEP

    settles_at(as_the_elder, 1)
    start_load(machine, 100)
    settles_at(lambda: slowdown(machine, 100), 3)


def test_noise_varies_the_speed_in_both_directions(machine):
    machine.spec = "24G,noise=50"
    seen = []

    def has_varied():
        seen.append(slowdown(machine, 100, steps=5))
        return min(seen) < 0.85 and max(seen) > 1.15

    until(has_varied)


READ_UTILIZATION = """
import ctypes as c, json, time
nvml, gpu, rates = c.CDLL("libnvidia-ml.so.1"), c.c_void_p(), (c.c_uint * 2)()
nvml.nvmlInit_v2()
nvml.nvmlDeviceGetHandleByIndex_v2(0, c.byref(gpu))
def read():
    before = time.monotonic()
    assert nvml.nvmlDeviceGetUtilizationRates(gpu, rates) == 0
    return before, rates[0], time.monotonic()
readings = [read()]
while readings[-1][0] < readings[0][0] + {seconds}:
    time.sleep(0.01)
    readings.append(read())
print(json.dumps(readings))
"""


def test_a_gpu_that_sharing_has_slowed_can_look_idle(machine):
    machine.spec = "24G,sharing=16,period=500ms"
    for _ in range(2):
        start_load(machine, 12)
    script = READ_UTILIZATION.format(seconds=1.1)
    settles_at(lambda: machine.python(script)[-1][1], 24)


@pytest.mark.parametrize("period", [0.25, 1])
def test_utilization_changes_once_a_period(machine, period):
    machine.spec = f"24G,period={period}s"
    load = machine.start("trial", "--busy=50", f"--seconds={1.5 * period}")
    readings = machine.python(READ_UTILIZATION.format(seconds=4 * period))
    assert load.wait(PATIENCE) == 0
    changes = [(old[0], new[2]) for old, new in itertools.pairwise(readings) if old[1] != new[1]]
    assert len(changes) >= 2
    assert all(
        later[1] - earlier[0] > period - 0.01 for earlier, later in itertools.pairwise(changes)
    )


def test_a_trial_prints_a_fixed_number_of_steps(machine):
    lines = machine.run("trial", "--steps", "--seconds=0.4").lines
    steps = [re.fullmatch(r"step: (\d+) loss: [\d.]+", line)[1] for line in lines]
    assert steps == [str(step) for step in range(1, 19)]


@pytest.mark.parametrize(
    ("option", "added", "launches"),
    [
        ("--busy=12", 0, 18),
        ("--idle=0.3", 0.3, 18),
        ("--warm-up=0.4", 0.2, 18),
        ("--validate=0.12:0.1", 0.2, 58),
    ],
)
def test_a_trials_phases_add_to_its_length(machine, option, added, launches):
    ledger = machine.lease("elastic", 4 * GIB)
    assert len(machine.run("trial", "--steps", "--seconds=0.4", option, under=ledger).lines) == 18
    assert ledger.take_launch().number == 1
    machine.run("linked", "launch", under=ledger)
    assert ledger.take_launch().number == launches + 1
    settles_at(lambda: duration(machine, "trial", "--seconds=0.4", option), 0.4 + added)


def test_an_unseen_trial_loads_the_gpu_but_counts_no_launch(machine):
    ledger = machine.lease("elastic", 4 * GIB)
    machine.start("trial", "--unseen", "--busy=100", "--seconds=5", under=ledger)
    until(lambda: machine.survey()[0]["utilization"] > 50)
    assert ledger.account.allocated > 0
    assert ledger.take_launch() is None


def test_launches_cannot_run_far_ahead_of_the_gpu(machine):
    """Of 1,524 kernels of 2 ms, 500 must have run before the last launch can return."""
    script = """
import ctypes, time
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p
context, module, kernel, length = handle(), handle(), handle(), ctypes.c_uint64(2_000_000)
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), b"")
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"spin")
start, parameters = time.monotonic(), (handle * 1)(ctypes.addressof(length))
for _ in range(1524):
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None) == 0
print(time.monotonic() - start)
"""
    assert machine.python(script) > 0.9
