"""Which GPUs and cores a job gets, on machines that are odd, shared or failing."""

import json
import os
import socket

import pytest
from rig import BERTH, BUILD, GIB, until

CPUS = sorted(os.sched_getaffinity(0))
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")
SHOW_CPUS = ["sh", "-c", "grep Cpus_allowed_list /proc/self/status | cut -f2"]
SHOW_GPUS = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES"]


def gpus_used(berth, *options, **more):
    """The GPUs of a sweep whose trials fill all that they may."""
    batch = berth.sweep(*options, "n=range:1:9", "--", "sh", "-c", "puppet await=gate", **more)
    berth.why(batch)
    used = sorted(gpu for job in berth.jobs(batch) for gpu in job["gpus"])
    berth("cancel", batch)
    return used


def test_only_the_submitters_gpus_are_used_whoever_started_the_daemon(berth):
    berth.simulate("8x24G")("daemon", "start", env={"CUDA_VISIBLE_DEVICES": "0"})
    uuids = [gpu["uuid"] for gpu in berth.json("gpus")]
    assert gpus_used(berth, env={"CUDA_VISIBLE_DEVICES": "5,2"}) == [2, 5]
    assert gpus_used(berth, env={"CUDA_VISIBLE_DEVICES": "1,9,3"}) == [1]
    assert gpus_used(berth, env={"CUDA_VISIBLE_DEVICES": f"{uuids[6][:12]},{uuids[3]}"}) == [3, 6]
    assert gpus_used(berth, "--devices", f"7,{uuids[4]}") == [4, 7]
    assert gpus_used(berth) == list(range(8))
    outside = berth(
        "submit", "--devices", 0, "--", "true", env={"CUDA_VISIBLE_DEVICES": "2"}, code=2
    )
    assert "allows only 2" in outside.stderr


@pytest.mark.parametrize("env", [{"CUDA_VISIBLE_DEVICES": ""}, {"SLURM_JOB_ID": "7"}])
def test_a_submitter_with_no_gpu_takes_none(berth, env):
    done = berth("run", "--", *SHOW_GPUS, env=env)
    assert (done.stdout, "runs on the CPU" in done.stderr) == ("\n", True)
    assert "needs a GPU" in berth("submit", "--gpus", 1, "--", "true", env=env, code=2).stderr


def test_an_inherited_index_follows_cudas_order_on_mixed_cards(berth):
    berth.simulate("1x24G,1x80G,fastest=1")
    assert gpus_used(berth, env={"CUDA_VISIBLE_DEVICES": "0"}) == [1]
    by_bus = {"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert gpus_used(berth, env=by_bus) == [0]


def test_mig_slices_are_given_by_uuid_and_never_combined(berth):
    berth.simulate("2x40G,mig=0:10G+20G")
    gpus = berth.json("gpus")
    assert [gpu["label"] for gpu in gpus] == ["0:0", "0:1", "1"]
    assert gpus_used(berth) == [0, 0, 1]
    large = gpus[1]["uuid"]
    assert berth("run", "--devices", "0:1", "--", *SHOW_GPUS).stdout == f"{large}\n"
    done = berth("run", "--", "puppet", "uuid", "info", env={"CUDA_VISIBLE_DEVICES": large})
    assert f"total={20 * GIB}" in done.stdout
    assert "MIG slices" in berth("submit", "--gpus", 2, "--", "true", code=2).stderr


def test_a_gpus_identity_survives_renumbering(berth):
    uuid = berth.json("gpus")[2]["uuid"]
    job = berth.submit("--hold", "--devices", 2, "--", "puppet", "uuid")
    berth("daemon", "stop")
    berth.fault("hidden=0")
    berth("release", job)
    assert berth.finish(job)["gpus"] == [1]
    assert berth.log(job) == f"{uuid}\n"


def test_a_gpu_that_is_denied_is_left_out_and_the_rest_go_by_uuid(berth):
    berth.simulate("3x24G,denied=1")
    assert gpus_used(berth) == [0, 2]
    uuid = berth.json("gpus")[1]["uuid"]
    assert berth("run", "--devices", 2, "--", "puppet", "uuid").stdout == f"{uuid}\n"


def test_a_stranger_keeps_a_whole_gpu_job_off_and_is_named(berth):
    berth.simulate("2x24G")
    stranger = berth.stranger(0, "alloc=20G", "say=up", "await=leave")
    stranger.stdout.readline()
    assert gpus_used(berth) == [1]
    job = berth.submit("--devices", 0, "--", "true")
    assert f"puppet (pid {stranger.pid}, " in berth.why(job)
    assert "20.4 GiB" in berth.why(job)
    assert f"pid {stranger.pid}" in berth("gpus").stdout
    berth.open("leave")
    berth("wait", job)


def test_an_old_drivers_longer_process_entries_are_read(berth):
    berth.simulate("24G")
    strangers = [berth.stranger(0, "alloc=1G", "say=up", "await=leave") for _ in range(3)]
    for stranger in strangers:
        stranger.stdout.readline()
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile() as answers:
        env = {"LD_LIBRARY_PATH": f"{BUILD}/tests/nvml-535"}
        berth.start("sh", "-c", f"exec {BUILD}/lib/berth/berth-probe 3<&0", stdin=theirs, env=env)
        ours.sendall(b'{"op": "sample"}\n')
        listed = json.loads(answers.readline())["gpus"][0]["processes"]
    assert sorted(process["pid"] for process in listed) == sorted(s.pid for s in strangers)


def test_a_display_server_keeps_no_job_off(berth):
    berth.simulate("24G,stranger=0:300M")
    berth("submit", "--wait", "--", "true")
    assert gpus_used(berth, "--gpus", "0.25") == [0] * 4


def test_compute_modes(berth):
    berth.simulate("3x24G,mode=0:prohibited,mode=1:exclusive")
    assert gpus_used(berth, "--gpus", "1/2") == [1, 2, 2]
    assert "prohibited" in berth("doctor", code=1).stdout
    berth.stranger(1, "info", "await=leave").stdout.readline()
    assert gpus_used(berth) == [2]


@pytest.mark.parametrize("fault", ["lost=1", "xid=1:79"])
def test_a_failing_gpu_is_withdrawn_while_the_others_work_on(berth, fault):
    running = berth.reach(berth.submit("--", *berth.gate("finish")), "running")["id"]
    pinned = berth.submit("--hold", "--devices", 1, "--", "true")
    berth.fault(fault)
    assert gpus_used(berth) == [2, 3]
    berth("release", pinned)
    assert "GPU 1 is out of service" in berth.why(pinned)
    assert "out of service" in berth("submit", "--gpus", 4, "--", "true", code=2).stderr
    uuid = berth.json("gpus")[3]["uuid"]
    assert berth("run", "--devices", 3, "--", "puppet", "uuid").stdout == f"{uuid}\n"
    berth.open("finish")
    berth("wait", running)
    berth.fault()
    berth("resume", 1)
    berth("wait", pinned)


def test_a_programs_own_xid_leaves_the_gpu_in_service(berth):
    berth("gpus")
    berth.fault("xid=1:31")
    assert gpus_used(berth) == [0, 1, 2, 3]


def test_queries_that_fail_are_unknown_and_whole_gpus_still_work(berth):
    berth.simulate("2x24G,unsupported=memory+memory2+processes+utilization+affinity+topology")
    gpu = berth.json("gpus")[0]
    assert gpu["memory_total"] is gpu["memory_free"] is gpu["utilization"] is None
    assert "unknown" in berth("gpus").stdout
    assert gpus_used(berth) == [0, 1]
    assert "whole GPUs" in berth("submit", "--gpu-mem", "1G", "--", "true", code=2).stderr


def test_the_older_memory_call_is_enough_for_shares(berth):
    berth.simulate("24G,unsupported=memory2+processes")
    assert gpus_used(berth, "--gpus", "1/3") == [0] * 3


@pytest.mark.parametrize(
    ("code", "cause"), [(9, "not loaded"), (18, "mismatch"), (17, "blocks"), (999, "container")]
)
def test_a_broken_driver_is_an_error_that_names_the_cause(berth, code, cause):
    berth.fault(f"init={code}")
    assert cause in berth("submit", "--", "true", code=2).stderr
    assert cause in berth("doctor", code=1).stdout
    berth("run", "--gpus", 0, "--", "true")
    berth.fault()
    berth("run", "--", "puppet", "alloc=1G")


def test_with_no_driver_a_plain_job_runs_on_the_cpu(berth):
    berth.simulate(None)
    if berth.json("doctor", code=None)["driver"]["state"] != "absent":
        pytest.skip("this machine has an NVIDIA driver")
    assert "no NVIDIA driver" in berth("submit", "--wait", "--", "true").stderr
    assert "--simulate" in berth("submit", "--gpus", 1, "--", "true", code=2).stderr
    assert berth.json("gpus") == []


def test_a_driver_that_hangs_stalls_nothing_else(berth):
    berth("gpus", env={"BERTH_DRIVER_TIMEOUT": "1s"})
    berth.fault("hang=1")
    job = berth.submit("--", "true")
    berth("run", "--gpus", 0, "--", "true")
    until(lambda: "does not answer" in berth.why(job))
    berth.fault()
    berth("wait", job)


@pytest.mark.parametrize(
    ("links", "count", "taken", "chosen"),
    [
        ("nvlink=0:1,nvlink=0:1,nvlink=2:3,nvlink=2:3", 2, 0, [2, 3]),
        ("nvlink=0:3,nvlink=1:2,nvlink=1:2", 2, None, [1, 2]),
        ("ancestor=1:3:10", 2, None, [1, 3]),
        ("nvswitch=0,nvswitch=2,nvswitch=3", 3, None, [0, 2, 3]),
    ],
)
def test_several_gpus_are_the_best_connected(berth, links, count, taken, chosen):
    berth.simulate(f"4x24G,{links}")
    if taken is not None:
        berth.submit("--devices", taken, "--", *berth.gate())
    assert berth.finish(berth.submit("--gpus", count, "--", "true"))["gpus"] == chosen


@two_cpus
def test_a_job_is_bound_near_its_gpu_within_the_submitters_cores(berth):
    near, far = CPUS[:2]
    berth.simulate(f"3x24G,cpus=0:{near},cpus=1:{far},cpus=2:")
    berth.run("taskset", "-c", near, BERTH, "daemon", "start")

    def cpus(allowed, *options):
        job = berth.run("taskset", "-c", allowed, BERTH, "submit", "--wait", *options, *SHOW_CPUS)
        return berth.log(job.stdout.strip()).strip().replace("-", ",")

    both = f"{near},{far}"
    assert cpus(both, "--devices", 0) == str(near)
    assert cpus(both, "--devices", 1) == str(far)
    assert cpus(both, "--devices", 2) == both
    assert cpus(both, "--devices", 1, "--no-bind") == both
    assert cpus(far, "--devices", 0) == str(far)
    assert cpus(far, "--gpus", 0, "--no-bind") == str(far)


@two_cpus
def test_cpu_jobs_take_a_core_each_and_gpu_jobs_none(berth):
    narrow = ["taskset", "-c", f"{CPUS[0]},{CPUS[1]}", BERTH, "submit"]
    for options in (["--gpus", 0],) * 3 + ([],):
        berth.run(*narrow, *options, "--", *berth.gate())
    berth.reach("4", "running")
    assert berth.states() == ["running", "running", "queued", "running"]
    assert sorted(int(job["cpus"]) for job in berth.jobs()[:2]) == CPUS[:2]
    assert "1 free core of the 2 that it may use, held by jobs 1, 2" in berth.why("3")


def test_doctor_says_what_berth_sees(berth):
    env = {"CUDA_VISIBLE_DEVICES": "1", "SLURM_JOB_ID": "42"}
    text = berth("doctor", env=env).stdout
    for fact in ("simulated", "GPU 3", "allows 1 of 4", "Slurm job 42", "-slurm-42", "cores"):
        assert fact in text
    broken = berth.json("doctor", env={"BERTH_HOME": "/proc/nowhere"}, code=1)
    assert "set BERTH_HOME" in broken["findings"][-1]["text"]
