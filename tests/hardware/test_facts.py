"""What the guard and the simulator assume of NVIDIA's driver, asked of the driver itself."""

import pytest
from hardware_rig import GIB, LARGEST_CONTEXT, MIB, UNGUARDED

ROUNDING = 64 * MIB  # the most that the guard allows for


@pytest.mark.parametrize("kind", ["plain", "pitched", "array", "virtual"])
def test_memory_costs_its_size_until_it_is_freed(berth, kind):
    cost = berth.run(UNGUARDED, "facts.cost", kind, GIB)
    assert abs(cost.held - GIB) <= ROUNDING
    assert cost.after <= ROUNDING


@pytest.mark.parametrize("size", [1, GIB + 1])
def test_a_pool_says_at_once_what_it_holds_and_lets_go_at_a_synchronisation(berth, size):
    pool = berth.run(UNGUARDED, "facts.pool", size)
    assert size <= pool.said <= size + ROUNDING
    assert abs(pool.taken - pool.said) <= 8 * MIB
    assert pool.after == 0


def test_a_graph_is_backed_at_upload_and_until_a_trim(berth):
    graph = berth.run(UNGUARDED, "facts.graph", GIB)
    assert graph.instantiated == graph.trimmed == 0
    assert GIB <= graph.uploaded == graph.launched <= GIB + ROUNDING
    assert abs(graph.taken - graph.launched) <= ROUNDING


def test_a_handle_stays_the_name_of_its_memory_while_that_is_mapped(berth):
    handles = berth.run(UNGUARDED, "facts.handles")
    assert handles.retained == handles.first != handles.second


def test_a_context_takes_plain_memory_with_it_and_leaves_virtual(berth):
    context = berth.run(UNGUARDED, "facts.context", GIB)
    assert 0 < context.empty < LARGEST_CONTEXT
    assert abs(context.after - GIB) <= ROUNDING


def test_only_the_last_release_ends_the_primary_context(berth):
    assert berth.run(UNGUARDED, "facts.primary_context").active == [1, 0]


def test_a_reset_context_comes_back_only_when_it_is_retained(berth):
    errors = berth.run(UNGUARDED, "facts.reset")
    assert errors.before != 0 and errors.after == 0


def test_the_legacy_stream_cannot_be_captured(berth):
    assert all(berth.run(UNGUARDED, "facts.capture_legacy_stream").errors)


def test_a_forked_child_cannot_allocate(berth):
    assert berth.run(UNGUARDED, "facts.fork").refused


@pytest.mark.parametrize(
    ("size", "cost"), [(MIB + 1, 2 * MIB), (5 * MIB, 6 * MIB), (MIB // 4,) * 2]
)
def test_only_a_request_above_1_mib_is_rounded_up_to_a_multiple_of_2_mib(berth, size, cost):
    assert berth.run(UNGUARDED, "facts.rounding", size).each == pytest.approx(cost, rel=0.1)


def test_a_trim_gives_back_all_that_was_freed_only_after_a_synchronisation(berth):
    """Before it, the driver may keep the memory or not. The report in the log shows which."""
    pool = berth.run(UNGUARDED, "facts.trim", GIB)
    assert pool.held >= GIB
    assert pool.held >= pool.trimmed_before_synchronising >= pool.trimmed_after == 0


def test_nvml_counts_managed_memory_for_the_card_and_not_for_its_process(berth, gpu):
    job = berth.start(UNGUARDED, "facts.managed", GIB)
    empty, before = job.report(), berth.used_on(gpu)
    holding = job.report()
    assert abs(berth.used_on(gpu) - before - GIB) <= ROUNDING
    if not empty.listed:
        pytest.skip("NVML does not give memory by process here, as in many containers")
    assert holding.listed - empty.listed <= ROUNDING


def test_managed_memory_may_exceed_the_card(berth, gpu):
    assert berth.run(UNGUARDED, "facts.oversubscribe", gpu.memory_total + GIB).error == 0
