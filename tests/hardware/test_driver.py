"""berth's promises, to programs that use the driver API."""

import promises
import pytest
from hardware_rig import GIB, IN_SHARE, MIB, OUT_OF_MEMORY, SHARE, command, until


def test_cuda_and_nvml_report_the_share_as_the_card(berth):
    promises.check_sees_share_as_card(berth, "driver.look")


def test_a_whole_gpu_looks_as_it_does_without_the_guard(berth):
    promises.check_sees_whole_gpu_unchanged(berth, "driver.look")


@pytest.mark.parametrize(
    "kind", ["plain", "looked_up", "pitched", "managed", "array", "pool", "virtual"]
)
def test_a_share_holds(berth, gpu, kind):
    promises.check_is_held_to_share(berth, gpu, "driver.fill", kind)


def test_graph_memory_is_charged_and_refused(berth):
    fitting = berth.run(IN_SHARE, "driver.launch_graph", GIB)
    assert fitting.error == 0 and fitting.cost >= GIB
    assert berth.run(IN_SHARE, "driver.launch_graph", SHARE).error == OUT_OF_MEMORY


def test_a_job_past_its_share_is_told_what_to_change(berth):
    promises.check_fails_with_reason(berth, "driver.hold")


def test_a_greedy_neighbour_takes_nothing_from_a_share(berth, gpu):
    greedy = berth.start(["--gpus", "1/2"], "driver.fill", "plain", gpu.memory_total)
    taken = greedy.report()
    assert taken.refused and taken.held < gpu.memory_total / 2
    assert berth.run(IN_SHARE, "driver.hold", 2 * GIB).held == 2 * GIB


def test_a_tree_has_one_share_and_the_killed_are_refunded(berth):
    tried = berth.run(IN_SHARE, "driver.outlive_child", 1536 * MIB)
    assert (tried.beside, tried.after) == (OUT_OF_MEMORY, 0)


def test_an_import_is_not_charged(berth):
    assert berth.run(["--gpu-mem", "4G"], "driver.share_by_ipc", 2 * GIB).cost < GIB


def test_what_is_charged_comes_to_what_the_card_holds(berth, gpu):
    def error():
        return berth.json("ls")[0]["gpu_mem_used"] - (berth.used_on(gpu) - before)

    before = berth.used_on(gpu)
    if not berth.start(IN_SHARE, "driver.hold_in_sight", GIB).report().listed:
        pytest.skip("NVML does not give memory by process here, as in many containers")
    until(lambda: abs(error()) <= 64 * MIB, "the context's true size to be charged")


def test_a_peer_takes_a_context_but_no_allocation(berth, two_gpus):
    assert berth.run(["--peers"], "driver.allocate_on_each").errors == [0, OUT_OF_MEMORY]


def test_auto_finishes_trials_that_cannot_all_fit_at_once(berth, gpu):
    large = gpu.memory_capacity * 6 // 10 // (128 * MIB)
    sizes = f"steps=2,2,2,{large},{large},2"
    berth("sweep", "--gpu-mem", "auto", sizes, "--", *command("driver.grow", "{steps}"))
    trials = berth.json("ls", "--all")
    assert [trial["state"] for trial in trials] == ["done"] * 6
    assert all(it["gpu_mem_peak"] > int(it["params"]["steps"]) * 128 * MIB for it in trials)
