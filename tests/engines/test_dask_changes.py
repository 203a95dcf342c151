"""Edits, preemption and hooks for work that runs on other machines."""

from dask_rig import MARKS
from rig import GIB, outcomes, until

pytestmark = MARKS


def test_a_trial_that_waits_on_a_machine_is_sent_again_with_its_new_options(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    hook = "echo $HOST $BERTH_STATE >ended"
    batch = lab.sweep(
        "--on-end", hook, "n=1,2,3", "--", "sh", "-c", "echo $WORD; puppet await=gate"
    )
    until(lambda: gpu1.states() == ["running", "queued"], "a trial to wait on gpu1")
    head("edit", batch, "--env", "WORD=new")
    head("edit", f"{batch}.3", "--gpu-mem", "100G")
    until(lambda: "cancelled" in gpu1.states(), "the trial to be taken back")
    assert "edit that job instead" in gpu1("edit", 1, "--timeout", "1h", code=2).stderr
    head.open()
    head("wait", f"{batch}.2")
    until(lambda: "waits for a machine that can run it" in head.why(batch), "the refusal")
    head("edit", f"{batch}.3", "--gpu-mem", "2G")
    head("wait", batch)
    jobs = head.jobs(batch)
    assert [head.log(job["id"]) for job in jobs] == ["\n", "new\n", "new\n"]
    assert [job["history"][0]["options"][1:] for job in jobs] == [
        [],
        ["env=WORD=new"],
        ["env=WORD=new", "gpu-mem=2G"],
    ]
    assert jobs[2]["gpu_mem"] == 2 * GIB
    assert head.read("ended") == "head done"


def test_a_trial_gives_way_is_requeued_and_gets_another_time_limit(lab):
    head, _ = lab.head, lab.add("gpu1")
    job = head.submit("--dask", lab.address, "--preemptible", "--", "puppet", "trap", "await=gate")

    def await_attempts(*expected):
        until(lambda: outcomes(head.show(job)) == [*expected, None], f"the outcomes {expected}")

    await_attempts()
    head("submit", "--wait", "--dask", lab.address, "--priority", 1, "--", "true")
    await_attempts("preempted")
    head("requeue", job)
    await_attempts("preempted", "requeued")
    head("edit", job, "--timeout", "1ms")
    view = head.finish(job)
    assert outcomes(view) == ["preempted", "requeued", "timeout"]
    assert view["history"][2]["options"] == ["preemptible", "timeout=1ms"]
