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
