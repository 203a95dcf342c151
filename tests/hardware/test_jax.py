"""berth's promises, to JAX, which takes three quarters of the card unless it is told otherwise."""

import promises
import pytest
from hardware_rig import GIB, IN_SHARE, MIB, SHARE, SIMULATED, UNGUARDED, UNSEEN

FRAMEWORK = "jax"
pytestmark = pytest.mark.usefixtures("framework")


def test_two_unchanged_jobs_size_themselves_to_their_shares(berth, gpu):
    before = berth.used_on(gpu)
    jobs = [berth.start(IN_SHARE, "with_jax.compute") for _ in range(2)]
    for job in jobs * 2:
        report = job.report()
        assert report.corner == 512 or SIMULATED  # which computes nothing
        assert SHARE / 2 < report.limit <= SHARE
    assert SHARE < berth.used_on(gpu) - before <= 2 * (SHARE + UNSEEN)
    for job in jobs:
        job.finish()


def test_on_a_whole_gpu_it_takes_what_it_would_without_the_guard(berth):
    bare = berth.run(UNGUARDED, "with_jax.compute")
    assert berth.run([], "with_jax.compute") == bare


def test_a_share_holds_when_it_allocates_on_demand(berth):
    berth.env["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
    # JAX itself refuses more than the total. This passes the share only with the context.
    promises.check_fails_with_reason(berth, "with_jax.hold", SHARE - 64 * MIB)


def test_auto_learns_what_it_needs_and_not_what_it_takes(berth):
    record = berth.queue(["--gpu-mem", "auto"], "with_jax.hold", 256 * MIB)
    assert record.state == "done", record.output
    assert 256 * MIB < record.gpu_mem_peak < 3 * GIB
