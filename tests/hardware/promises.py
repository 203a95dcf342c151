"""The checks that every kind of program must pass."""

from hardware_rig import IN_SHARE, LARGEST_CONTEXT, MIB, SHARE, UNGUARDED, UNSEEN


def check_sees_share_as_card(berth, job):
    seen = berth.run(IN_SHARE, job)
    assert set(seen.totals) == {SHARE}
    assert SHARE - LARGEST_CONTEXT < seen.free < SHARE


def check_sees_whole_gpu_unchanged(berth, job):
    guarded, bare = berth.run([], job), berth.run(UNGUARDED, job)
    assert guarded.totals == bare.totals
    assert abs(guarded.free - bare.free) <= 64 * MIB


def check_is_held_to_share(berth, gpu, job, *arguments):
    """The job fills its share, empties it and fills it again. The card itself is the witness."""
    before = berth.used_on(gpu)
    filling = berth.start(IN_SHARE, job, *arguments, 2 * SHARE)
    for _ in range(2):
        full = filling.report()
        assert full.refused
        assert SHARE - LARGEST_CONTEXT - 128 * MIB <= full.held < SHARE
        assert berth.used_on(gpu) - before <= SHARE + UNSEEN
    filling.finish()


def check_fails_with_reason(berth, job, size=SHARE + 512 * MIB):
    record = berth.queue(IN_SHARE, job, size)
    assert (record.state, record.reason) == ("failed", "gpu-memory"), record.output
    assert "raise --gpu-mem" in record.output.splitlines()[-1]
