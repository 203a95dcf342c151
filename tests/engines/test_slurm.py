"""berth inside the allocations of a real Slurm."""

import importlib.util
import json
import os
import signal
import sys

import pytest
from rig import REPO, alive, until
from slurm import AS_BY_CGROUP, Slurm

pytestmark = pytest.mark.slow

# Trials 1 and 2 end at once. The others run until SIGTERM and then exit 0, unless they resume.
TRIAL = """\
echo $1 >> started
[ $1 -le 2 ] || [ -e resume ] && { echo $BERTH_JOB_DIR >> folder-$1; exit 0; }
trap 'sleep 0.5; echo $1 >> saved; exit 0' TERM
echo $BERTH_JOB_DIR >> folder-$1
echo $$ > running-$1
while :; do sleep 0.05; done
"""
SWEEP = "berth sweep --skip-done --retries 1 n=1,2,3,4,5,6 -- sh trial.sh {n}"
NOTE_DAEMON = "berth daemon start --json > daemon-$SLURM_JOB_ID"

JOBQUEUE = """\
import json, os
from dask_jobqueue import SLURMCluster
from distributed import Client

def look():
    return os.environ["CUDA_VISIBLE_DEVICES"]

if __name__ == "__main__":
    with SLURMCluster(
        cores=1,
        memory="2GB",
        job_extra_directives=["--gres=gpu:2"],
        worker_command="berth.dask.worker",
        scheduler_options={"host": "127.0.0.1", "dashboard_address": None},
    ) as cluster, Client(cluster) as client:
        cluster.scale(jobs=1)
        client.wait_for_workers(2)
        print(json.dumps(sorted(client.run(look).values())))
        print(client.submit(sum, [1, 2], resources={"GPU": 1}).result())
"""


@pytest.fixture
def slurm(berth):
    (berth.cwd / "trial.sh").write_text(TRIAL)
    cluster = Slurm(berth)
    yield cluster
    cluster.close()


def daemon_of(berth, job):
    return json.loads(berth.read(f"daemon-{job}"))["pid"]


def numbers(berth, name):
    return sorted(map(int, berth.read(name).split()))


def start_sweep(berth, slurm, script, *options):
    """Returns the job and its daemon, once trials 3 and 4 are running."""
    job = slurm.sbatch(script, "--gres=gpu:2", *options)
    for trial in (3, 4):
        berth.read(f"running-{trial}")
    return job, daemon_of(berth, job)


def await_end(daemon):
    until(lambda: not alive(daemon), "the daemon's end")


def check_that_the_sweep_carries_on(berth, slurm):
    assert set(numbers(berth, "saved")) == {3, 4}
    assert numbers(berth, "started") == [1, 2, 3, 4]
    (berth.cwd / "started").unlink()
    berth.open("resume")
    assert slurm.finish(slurm.sbatch(SWEEP, "--gres=gpu:2")) == "COMPLETED"
    assert numbers(berth, "started") == [3, 4, 5, 6]


@pytest.mark.parametrize(
    ("launcher", "memory"),
    [("srun", "--mem=1G"), ("sbatch", "--mem=1G"), ("sbatch", "--mem-per-gpu=512M")],
)
def test_part_of_a_node_is_used_exactly(berth, slurm, launcher, memory):
    slurm.sbatch("echo > first; " + " ".join(berth.gate()), "--gres=gpu:1", "-c1")
    berth.read("first")
    script = """
        grep Cpus_allowed_list /proc/self/status > granted
        berth sweep n=1,2,3,4,5,6 -- sh -c \
            'echo $CUDA_VISIBLE_DEVICES >> gpus; grep Cpus_allowed_list /proc/self/status >> cpus'
        for asked in "--gpus 2" "--gpus 3" "--cpus 1" "--cpus 2" "--host-mem 1G" "--host-mem 2G"
        do berth submit $asked --wait -- true; echo $? >> codes; done
    """
    request = ("--gres=gpu:2", "-c1", memory)
    if launcher == "srun":
        slurm("srun", *request, "bash", "-c", script)
    else:
        slurm.finish(slurm.sbatch(script, *request))
    assert set(numbers(berth, "gpus")) == {1, 2}
    assert set(berth.read("cpus").splitlines()) == {berth.read("granted")}
    assert berth.read("codes").split() == ["0", "2"] * 3


def test_a_job_that_was_granted_no_gpu_takes_none(berth, slurm):
    script = "berth run -- printenv CUDA_VISIBLE_DEVICES && berth submit --gpus 1 -- true"
    done = slurm("srun", "bash", "-c", script, code=2)
    assert done.stdout == "\n"
    assert "this Slurm job was granted no GPU" in done.stderr


def test_two_allocations_do_not_mix_and_each_daemon_ends_with_its_own(berth, slurm):
    script = f"""
        {NOTE_DAEMON}
        berth submit -- sh -c 'echo $CUDA_VISIBLE_DEVICES $$ > job-$SLURM_JOB_ID; exec sleep 600'
        puppet await=gate-$SLURM_JOB_ID
    """
    jobs = [slurm.sbatch(script, "--gres=gpu:2", "-c1") for _ in range(2)]
    for job, granted in zip(jobs, ({0, 1}, {2, 3}), strict=True):
        gpu, pid = map(int, berth.read(f"job-{job}").split())
        assert gpu in granted
        berth.read(f"job-{jobs[1]}")
        looked = slurm("srun", "--jobid", job, "--overlap", "berth", "ls", "--json").stdout
        berth.open(f"gate-{job}")
        await_end(daemon_of(berth, job))
        assert not alive(pid)
        listed = json.loads(looked)
        assert [(each["state"], each["gpus"]) for each in listed] == [("running", [gpu])]


def test_a_daemon_outlives_its_step_and_ends_with_salloc(berth, slurm):
    script = f"""
        srun --gres=gpu:1 berth submit -- puppet await=gate
        {NOTE_DAEMON}
        srun --gres=gpu:1 touch gate
        berth wait 1
    """
    slurm("salloc", "--gres=gpu:1", "bash", "-ec", script)
    [noted] = berth.cwd.glob("daemon-*")
    await_end(json.loads(noted.read_text())["pid"])


def test_a_sweep_that_runs_out_of_time_carries_on_in_the_next_allocation(berth, slurm):
    # Detached, the follower gets no signal, and so sees the daemon out.
    script = f"{NOTE_DAEMON}; setsid -f sh -c '{SWEEP}; echo $? > code'; sleep 600"
    job, daemon = start_sweep(berth, slurm, script, "--time=10")
    slurm("scontrol", "update", f"job={job}", "EndTime=now+1")
    assert slurm.finish(job) == "TIMEOUT"
    await_end(daemon)
    assert berth.read("code") == "1"
    assert "2 done" in slurm.output(job)

    late = slurm(*SWEEP.split(), env={"SLURM_JOB_ID": job}, code=None)
    assert late.returncode != 0
    assert f"Slurm job {job} has ended" in late.stderr
    check_that_the_sweep_carries_on(berth, slurm)
    assert len(set(berth.read("folder-3").splitlines())) == 2


def test_slurms_own_signal_ends_the_work_and_nothing_starts_in_its_grace(berth, slurm):
    script = f"""
        trap : TERM
        {NOTE_DAEMON}
        {SWEEP}
        berth submit -- touch late 2> refusal
        puppet await=gate
        berth submit -- touch late 2>> refusal
    """
    (berth.cwd / "job.sh").write_text(script)
    job, daemon = start_sweep(berth, slurm, f"exec {AS_BY_CGROUP} bash job.sh")
    slurm("scancel", job)
    await_end(daemon)
    berth.open()
    slurm.finish(job)
    assert berth.read("refusal").count(f"Slurm job {job} has ended") == 2
    assert not (berth.cwd / "late").exists()
    check_that_the_sweep_carries_on(berth, slurm)


def test_the_documented_trap_holds_the_allocation_while_trials_save(berth, slurm):
    manual = (REPO / "docs/guides/slurm.md").read_text().splitlines()
    [trap] = (line for line in manual if line.startswith("trap "))
    job, daemon = start_sweep(berth, slurm, f"{trap}\n{NOTE_DAEMON}\n{SWEEP}\ncp saved in-time")
    slurm("scancel", job)
    slurm.finish(job)
    assert numbers(berth, "in-time") == [3, 4]
    await_end(daemon)
    check_that_the_sweep_carries_on(berth, slurm)


def test_a_sigterm_from_anyone_else_leaves_the_jobs_running(berth, slurm):
    script = f"{NOTE_DAEMON}; berth submit -- puppet touch=began await=gate; puppet await=gate"
    job = slurm.sbatch(f"{script}; berth wait 1", "--gres=gpu:1")
    until((berth.cwd / "began").exists)
    os.kill(daemon_of(berth, job), signal.SIGTERM)
    await_end(daemon_of(berth, job))
    berth.open()
    assert slurm.finish(job) == "COMPLETED"


def test_a_requeued_job_has_a_store_of_its_own(berth):
    berth.submit("--hold", "--", "true", env={"SLURM_JOB_ID": "7"})
    assert len(berth.json("ls", env={"SLURM_JOB_ID": "7"})) == 1
    again = {"SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": "1"}
    assert berth.submit("--hold", "--", "true", env=again) == "1"


def test_a_look_from_outside_finds_the_queue_of_a_requeued_job(berth, slurm):
    run = "${SLURM_RESTART_COUNT:-0}"
    job = slurm.sbatch(f"berth submit --hold --name run-{run} -- true > queued-{run}; sleep 600")
    berth.read("queued-0")
    slurm("scontrol", "requeue", job)
    until(lambda: slurm.queue("-t", "PENDING"), "the job's return to the queue")
    slurm("scontrol", "update", f"job={job}", "StartTime=now+2")  # Else it waits two minutes.
    berth.read("queued-1")
    looked = slurm("srun", "--jobid", job, "--overlap", "berth", "ls", "--json").stdout
    assert [(each["name"], each["state"]) for each in json.loads(looked)] == [("run-1", "held")]


def test_without_a_count_the_store_of_the_latest_restart_is_used(berth):
    for job, count in ("7", "10"), ("7", "9"), ("71", "11"):
        env = {"SLURM_JOB_ID": job, "SLURM_RESTART_COUNT": count}
        berth.submit("--hold", "--name", f"run-{count}", "--", "true", env=env)
        berth("daemon", "stop", env=env)
    assert [each["name"] for each in berth.json("ls", env={"SLURM_JOB_ID": "7"})] == ["run-10"]


def test_memory_for_each_cpu_counts_only_granted_cpus_where_tasks_are_not_bound(berth):
    slurm = Slurm(berth, task_plugin="task/none")
    script = "nproc; for size in 512M 513M; do berth run --host-mem $size -- true; echo $?; done"
    try:
        slurm.finish(slurm.sbatch(f"({script}) > seen", "-c1", "--mem-per-cpu=512M"))
    finally:
        slurm.close()
    cpus, *codes = map(int, berth.read("seen").split())
    assert cpus > 1
    assert codes == [0, 125]


def documented_script(marker):
    """Return the manual's batch script that has this text, without its first line."""
    blocks = (REPO / "docs/guides/slurm.md").read_text().split("```")
    [script] = (block for block in blocks[1::2] if marker in block)
    return script.removeprefix("sh\n#!/bin/bash\n")


@pytest.mark.parametrize(
    ("marker", "options"),
    [
        ("--array", ["--array=0-3"]),
        ("--array", ["--array=1-4"]),
        ("--nodes", ["--nodes=1", "--ntasks-per-node=2"]),
    ],
)
def test_the_documented_shards_run_each_trial_once(berth, slurm, marker, options):
    (berth.cwd / "train.py").write_text("import sys; print(sys.argv[1:], file=open('ran', 'a'))")
    slurm.sbatch(documented_script(marker), *options)
    until(lambda: not slurm.queue(), "the end of every task")
    ran = berth.read("ran").splitlines()
    assert len(ran) == len(set(ran)) == 9
    results = [
        trial for path in berth.cwd.glob("results-*") for trial in json.loads(path.read_text())
    ]
    assert len({str(trial["params"]) for trial in results}) == len(results) == 9
    assert not any("warning" in path.read_text() for path in berth.cwd.glob("slurm-*.out"))


def test_tasks_that_would_repeat_trials_are_told(berth, slurm):
    script = """
        srun berth sweep n=1,2 -- true
        srun berth sweep --shard $SLURM_PROCID/$SLURM_NTASKS n=1,2 -- true
    """
    job = slurm.sbatch(script, "-n2", "--gres=gpu:2")
    assert slurm.finish(job) == "FAILED"
    assert slurm.output(job).count("each of this Slurm step's 2 tasks runs all") == 2
    assert "Slurm task 1 was given --shard 0/2" in slurm.output(job)


def test_dask_jobqueue_starts_a_worker_for_each_granted_gpu(berth, slurm):
    if not importlib.util.find_spec("dask_jobqueue"):
        pytest.skip("dask-jobqueue is missing; install tests/engines/requirements-dask.txt")
    slurm.sbatch("echo > first; " + " ".join(berth.gate()), "--gres=gpu:1", "-c1")
    berth.read("first")
    (berth.cwd / "jobqueue.py").write_text(JOBQUEUE)
    env = {"PYTHONPATH": f"{REPO}/python", "TMPDIR": str(berth.folder)}
    assert slurm(sys.executable, "jobqueue.py", env=env).stdout == '["1,2", "2,1"]\n3\n'
