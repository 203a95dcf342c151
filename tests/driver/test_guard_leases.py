"""Leases across processes: sharing, nesting, growing, and what a job is told."""

import signal

import pytest
from driver_rig import (
    CARD,
    CONTEXT,
    GIB,
    MIB,
    OUT,
    OUT_OF_MEMORY,
    RESERVE,
    UUIDS,
    pool_properties,
    until,
)

CEILING = CARD - RESERVE


def test_processes_share_one_lease_and_killed_ones_are_refunded(machine):
    ledger = machine.lease("fixed", 8 * GIB)
    first, second = machine.job(ledger).use(), machine.job(ledger).use()
    assert first.alloc(6 * GIB)
    assert second.info() == (2 * GIB - 2 * CONTEXT, 8 * GIB)
    assert not second.alloc(2 * GIB)
    first.kill()
    assert second.alloc(7 * GIB)


def test_exec_refunds_but_closing_descriptors_does_not(machine):
    ledger = machine.lease("fixed", 8 * GIB)
    job = machine.job(ledger).use()
    job.alloc(GIB)
    job.call("eval", "os.closerange(3, 1000)")
    assert ledger.account.used == GIB + CONTEXT
    job.send("eval", "os.execv('/bin/cat', ['cat'])")
    until(lambda: ledger.account.used == 0)
    assert job.process.poll() is None


def test_a_forked_child_neither_refunds_its_parent_nor_keeps_it_charged(machine):
    ledger = machine.lease("fixed", 8 * GIB)
    job = machine.job(ledger).use()
    job.alloc(GIB)
    job.call("eval", "os.waitpid(os.fork() or os._exit(0), 0)")
    assert ledger.account.used == GIB + CONTEXT
    job.call("eval", "os.fork() or os._exit(len(os.read(0, 1)))")  # lives until stdin closes
    job.kill()
    assert ledger.account.used == 0
    job.process.communicate()


@pytest.mark.parametrize(("share", "refuses"), [(8 * GIB, False), (CONTEXT + 100 * MIB, True)])
def test_threads_and_forks_leave_the_count_exact(machine, share, refuses):
    ledger = machine.lease("fixed", share)
    refusals, free = machine.run("churn", 8, 2000, "64M", under=ledger).lines[1].split()
    assert int(free) == share - CONTEXT
    assert ledger.account.refusals == int(refusals)
    assert refuses or refusals == "0"
    assert ledger.account.peak <= share


def test_processes_stopped_or_killed_mid_call_hold_up_nobody(machine):
    ledger = machine.lease("fixed", 8 * GIB)
    survivor = machine.job(ledger).use()
    for _ in range(20):
        victim = machine.start("churn", 4, 0, "64M", under=ledger)
        victim.stdout.readline()
        survivor.info()
        victim.send_signal(signal.SIGSTOP)
        survivor.cuMemFree_v2(survivor.alloc(GIB))
        victim.kill()
        victim.wait()
        assert survivor.info()[0] == 8 * GIB - CONTEXT


def test_processes_that_start_together_get_exactly_the_share(machine):
    machine.spec = "24G,context=1M"
    ledger = machine.lease("fixed", 300 * MIB + 100 * 64 * MIB)
    steps = ["info", "say=ready", f"await={machine.folder}/go", "try=64M", "await=/nonexistent"]
    crowd = [
        machine.start("puppet", *steps, under=ledger, BERTH_CONTEXT_SIZE=1) for _ in range(300)
    ]
    assert all(one.stdout.readline() and one.stdout.readline() for one in crowd)
    (machine.folder / "go").touch()
    assert [one.stdout.readline() for one in crowd].count(b"ok\n") == 100


def test_nested_leases_are_all_charged_and_the_tightest_decides(machine):
    outer, inner = machine.lease("fixed", 8 * GIB), machine.lease("fixed", 6 * GIB)
    sibling = machine.job(outer).use()
    job = machine.job([inner, outer]).use()
    assert not job.alloc(6 * GIB)
    assert sibling.alloc(4 * GIB)
    assert job.info() == (4 * GIB - 2 * CONTEXT, 6 * GIB)
    assert not job.alloc(4 * GIB)
    assert job.alloc(GIB)
    assert (inner.account.peak, outer.account.used) == (GIB + CONTEXT, 5 * GIB + 2 * CONTEXT)


def test_a_fraction_applies_to_each_card_and_slice(machine):
    machine.spec = "24G,80G,mig=1:40G"
    ledger = machine.lease("fixed", fraction=0.25, uuid="")
    card, sliced = machine.survey(under=ledger)
    assert (card["memory"][0], sliced["slices"][0]["memory"][0]) == (6 * GIB, 10 * GIB)
    assert ledger.accounts() == []
    steps = ["try=6G", "device=1", "try=6G", "uuid"]
    *answers, uuid = machine.run("puppet", *steps, under=ledger).lines
    assert answers == ["refused", "ok"]
    assert [(it.uuid, it.limit) for it in ledger.accounts()] == [
        (UUIDS[0], 6 * GIB),
        (uuid, 10 * GIB),
    ]


def test_peers_take_contexts_only_and_other_gpus_are_flagged(machine):
    machine.spec = "3x24G"
    ledger = machine.lease("count", also=[UUIDS[1], "peer", 0, 0, 0])
    run = machine.run("puppet", "device=1", "try=1M", "device=2", "try=1G", under=ledger)
    assert run.lines == ["refused", "ok"]
    _, peer, escaped = ledger.accounts()
    assert peer.peak == CONTEXT
    assert (escaped.uuid, escaped.mode, escaped.peak) == (UUIDS[2], "escaped", GIB + CONTEXT)


def test_reports_never_pass_the_card(machine):
    machine.faults("stranger=0:20G")
    job = machine.job(machine.lease("fixed", 100 * GIB)).use()
    assert job.info() == (4 * GIB - RESERVE - CONTEXT, CARD)


def test_unseen_memory_is_charged_and_reports_survive_an_overdraft(machine):
    machine.spec = "24G,context=1500M"
    ledger = machine.lease("fixed", 2 * GIB)
    job = machine.job(ledger).use()
    address = job.alloc(GIB)
    ((pid, measured),) = machine.survey()[0]["processes"]
    ledger.tool("reconcile", UUIDS[0], pid, measured)
    assert ledger.account.used == GIB + 1500 * MIB
    assert job.info() == (0, 2 * GIB)
    assert machine.survey(under=ledger)[0]["memory"] == [2 * GIB, 0, 2 * GIB]
    job.cuMemFree_v2(address)
    assert "out of memory" in machine.run("puppet", "info", under=ledger, status=1).err
    assert ledger.account.refused_size == 1500 * MIB


def start_waiting(ledger, job, *call):
    job.send(*call)
    return until(lambda: ledger.account.wanted)


def test_an_elastic_job_sees_the_card_as_if_alone(machine):
    ledger = machine.lease("elastic", 2 * GIB)
    other, job = machine.job().use(), machine.job(ledger).use()
    other.alloc(20 * GIB)
    assert job.info() == (CEILING - CONTEXT, CARD)
    assert machine.survey(under=ledger)[0]["memory2"] == [CARD, RESERVE, CEILING - CONTEXT, CONTEXT]
    assert not job.alloc(CEILING)
    assert ledger.account.wanted == 0


def test_an_elastic_job_waits_and_asks_until_it_is_given_room(machine):
    ledger = machine.lease("elastic", 100 * MIB)
    job = machine.job(ledger)
    job.cuInit(0)
    assert start_waiting(ledger, job, "cuCtxCreate_v2", OUT, 0, 0) == CONTEXT
    ledger.await_growth_request()  # the first request had no reader
    ledger.tool("resize", UUIDS[0], "1G")
    assert job.receive()[0] == 0

    assert start_waiting(ledger, job, "cuMemAllocAsync", OUT, 4 * GIB, 0) == 4 * GIB + CONTEXT
    ledger.tool("resize", UUIDS[0], "2G")
    assert ledger.account.wanted == 4 * GIB + CONTEXT
    ledger.tool("resize", UUIDS[0], "5G")
    assert job.receive()[0] == 0
    assert (ledger.account.wanted, ledger.account.refusals) == (0, 0)


def test_signals_reach_a_waiting_job(machine):
    ledger = machine.lease("elastic", GIB)
    job = machine.job(ledger).use()
    job.call("eval", "(it := __import__('signal')).signal(it.SIGUSR1, lambda *_: 0) and 0")
    start_waiting(ledger, job, "cuMemAlloc_v2", OUT, 4 * GIB)
    job.process.send_signal(signal.SIGUSR1)
    assert ledger.account.wanted == 4 * GIB + CONTEXT
    job.process.terminate()
    assert job.process.wait() == -signal.SIGTERM
    assert ledger.account.wanted == 0


@pytest.mark.parametrize("cure", ["room", "ceiling"])
def test_an_elastic_job_waits_out_a_foreign_process(machine, cure):
    ledger = machine.lease("elastic", 10 * GIB)
    job = machine.job(ledger).use()
    machine.faults("stranger=0:20G")
    assert start_waiting(ledger, job, "cuMemAlloc_v2", OUT, 8 * GIB) > 10 * GIB
    if cure == "room":
        machine.faults("")
        ledger.tool("resize", UUIDS[0], "10G")
    else:
        ledger.tool("ceiling", UUIDS[0], "8G")
    assert job.receive()[0] == (0 if cure == "room" else OUT_OF_MEMORY)
    assert (ledger.account.card_refusals, ledger.account.wanted) == (1, 0)


def test_an_elastic_job_does_not_wait_for_a_pools_own_limit(machine):
    ledger = machine.lease("elastic", 10 * GIB)
    job = machine.job(ledger).use()
    pool = job.cuMemPoolCreate(OUT, pool_properties(max_size=GIB))
    assert job.result("cuMemAllocFromPoolAsync", OUT, 2 * GIB, pool, 0) == OUT_OF_MEMORY


@pytest.mark.parametrize(
    ("leased", "asked", "gets", "noted"),
    [
        ("2", "0", [2], True),
        ("2,3", "1,0", [3, 2], True),
        ("1,2", "0,1", [1, 2], True),
        ("2,3", "0,1,2,3", [2, 3], True),
        ("2,3", None, [2, 3], True),
        ("2,3", UUIDS[0], [2, 3], True),
        (f"{UUIDS[3]},{UUIDS[1]}", "1", [1], True),
        ("", "0", [], True),
        ("2,3", "3", [3], False),
        ("2,3", "3,2", [3, 2], False),
        ("2,3", UUIDS[3][:12], [3], False),
        ("2,3", "", [], False),
        ("2,3", "-1", [], False),
        (None, "0", [1], False),
    ],
)
def test_a_script_that_picks_its_own_gpus_stays_in_its_lease(machine, leased, asked, gets, noted):
    machine.spec = "4x24G,fastest=1" if leased in (None, "2") else "4x24G"
    steps = [word for i in range(len(gets) + 1) for word in (f"device={i}", "uuid")]
    run = machine.run(
        "puppet",
        *([] if asked is None else [f"setenv=CUDA_VISIBLE_DEVICES={asked}"]),
        *steps,
        status=1,  # at the device after the last
        under=machine.lease("count"),
        BERTH_VISIBLE_DEVICES=leased,
        BERTH_GPU_UUIDS=",".join(UUIDS[2:4]) if leased == "2,3" else None,
    )
    assert run.lines == [UUIDS[index] for index in gets]
    assert run.err.count("berth: CUDA_VISIBLE_DEVICES") == noted
