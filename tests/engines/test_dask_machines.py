"""Sweeps with --dask on several hosts: where their trials go, and what comes back."""

import os
import re
import signal
from pathlib import Path

from dask_rig import MARKS
from rig import MIB, PATIENCE, until

pytestmark = MARKS


def hosts_of(lab, batch):
    return [job["host"] for job in lab.head.jobs(batch)]


def await_why(rig, job, text):
    return until(lambda: text in (why := rig.why(job)) and why, f"'{text}' as the reason for {job}")


def test_trials_are_ordinary_jobs_beside_a_machines_own(lab):
    head, (gpu1, gpu2) = lab.head, lab.add("gpu1", "gpu2")
    gpu1("run", "--", "true")  # An idle worker holds no GPU.
    own, _ = gpu1.start_job()

    script = "echo on $HOST; exec puppet alloc=1G await=gate-{n}"
    batch = lab.sweep("n=1,2,3,4", "--", "sh", "-c", script)
    until(lambda: "running" in head.states(batch), "a trial to start")
    (first,) = (job for job in head.jobs(batch) if job["state"] == "running")
    assert (first["host"], first["dask"]) == ("gpu2", lab.address)
    assert "is running on gpu2" in head.why(first["id"])
    until(lambda: head.show(first["id"])["gpu_mem_used"], "the trial's memory to be reported")
    follower = head.start("berth", "logs", "-f", first["id"])
    assert follower.stdout.readline() == "on gpu2\n"
    assert "is in line behind" in await_why(head, f"{batch}.4", "waits for a free GPU")
    until(lambda: gpu1.states() == ["done", "running", "queued"], "a trial to wait on gpu1")
    waiting = gpu1.jobs()[-1]["name"].removeprefix("head:")
    await_why(head, waiting, "was sent to gpu1, where job 3 waits for a free GPU: GPU 0 runs job 2")

    # The last trial does not wait for a busy machine once the other has a free GPU.
    for _ in range(2):
        gpu2.submit("--gpus", 0, "--cpus", len(os.sched_getaffinity(0)), "--", *gpu2.gate())
    for trial in range(1, 5):
        head.open(f"gate-{trial}")
    head("wait", batch)
    assert hosts_of(lab, batch) == ["gpu2"] * 4
    assert [job["attempts"] for job in head.jobs(batch)] == [1] * 4
    assert gpu1.states() == ["done", "running", "cancelled"]
    assert gpu2.states().count("done") == 4
    assert gpu2.log(1) == "on gpu2\n"
    assert "retry that job instead" in gpu2("retry", 1, code=2).stderr
    assert gpu1.show(own)["state"] == "running"


def test_waiting_trials_are_taken_back_to_be_held_paused_or_cancelled(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    batch = lab.sweep("n=1,2,3", "--", "puppet", "trap", "say=began", "await=gate")
    until(lambda: head.log(f"{batch}.1") == "began\n", "the first trial")

    def await_machine(*states):
        until(lambda: gpu1.states() == ["running", *states], f"gpu1 to have {states}")

    await_machine("queued")
    for count, (stop, resume) in enumerate([(["hold", batch], "release"), (["pause"], "resume")]):
        head(*stop)
        await_machine(*["cancelled"] * (count + 1))
        head(resume, *stop[1:])
        await_machine(*["cancelled"] * (count + 1), "queued")
    head("cancel", batch)
    head("wait", batch, code=1)
    assert head.states(batch) == ["cancelled"] * 3
    assert head.log(f"{batch}.1") == "began\nsaved\n"
    until(lambda: set(gpu1.states()) == {"cancelled"}, "gpu1 to have nothing left")


def test_a_retry_is_the_same_trial_and_goes_back_to_its_files(lab):
    lab.add("gpu1", "gpu2")
    script = """
        echo $BERTH_JOB_ID {berth.id} $BERTH_ATTEMPT $(ls {berth.dir})
        touch $BERTH_JOB_DIR/$BERTH_ATTEMPT; test $BERTH_ATTEMPT = 3"""
    batch = lab.sweep("--retries", 2, "--pass", "{value}", "n=1,2,3", "--", "sh", "-c", script)
    lab.head("wait", batch)
    for job in lab.head.jobs(batch):
        id = job["id"]
        logs = [lab.head.log(id, "--attempt", attempt) for attempt in (1, 2, 3)]
        assert logs == [f"{id} {id} 1\n", f"{id} {id} 2 1\n", f"{id} {id} 3 1 2\n"]
        assert f"/{job['host']}/state/" in job["folder"]


def test_a_later_retry_waits_for_the_machine_that_has_its_files(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    script = (
        "ls {berth.dir}; touch {berth.dir}/checkpoint; test $BERTH_ATTEMPT = 2 && puppet await=gate"
    )
    job = head.submit("--dask", lab.address, "--", "sh", "-c", script)
    head.finish(job)
    lab.add("gpu2")
    head("daemon", "stop")
    gpu1.worker.send_signal(signal.SIGSTOP)
    head("retry", job)
    head("submit", "--wait", "--dask", lab.address, "--gpus", 0, "--", "true")
    assert head.show(job)["state"] == "queued"
    gpu1.worker.send_signal(signal.SIGCONT)
    until(
        lambda: head.log(job, "--attempt", 2) if head.show(job)["attempts"] == 2 else "", "output"
    )
    assert head.log(job) == "checkpoint\n"

    # The machine's first job for it has the same folder as the one that runs now.
    gpu1("rm", "--folders", 1)
    assert Path(head.show(job)["folder"], "checkpoint").exists()


def test_jobs_that_no_machine_can_run_hold_up_no_other(lab):
    head = lab.head
    lab.start_scheduler()
    submit = "berth", "submit", "--dask", lab.address, "--"
    for submitting in [head.start(*submit, "pyton") for _ in range(9)]:
        assert submitting.wait(PATIENCE) == 0
    job = head.run(*submit, "true").stdout.strip()
    lab.add("gpu1")
    head("wait", job)
    assert "waits for a machine that can run it. On gpu1: command not found" in head.why(9)


def test_a_machine_can_offer_its_gpus_through_several_workers(lab):
    lab.start_scheduler()
    gpu1 = lab.add_host("gpu1", "3x24G")
    for gpu in "0", "2":
        gpu1.offer("--sweeps", lab.address, env={"CUDA_VISIBLE_DEVICES": gpu})
        gpu1.await_joining()
    lab.sweep("n=1,2,3", "--", *lab.head.gate())
    until(lambda: lab.head.states(1).count("running") == 2, "a trial from each worker")
    assert sorted(gpu for job in lab.head.jobs(1) for gpu in job["gpus"]) == [0, 2]


def test_only_machines_that_can_run_a_trial_get_one(lab):
    head, _ = lab.head, lab.add("small")
    lab.add("large", simulate="2x80G")
    lab.add("bare", simulate=None)
    sweep = "sweep", "--dask", lab.address

    done = head(*sweep, "--gpu-mem", "40G", "n=1,2,3", "--", "true")
    assert "nothing will run on small: " in done.stderr
    assert hosts_of(lab, 1) == ["large"] * 3
    done = head(*sweep, "n=range:8", "--", "true")
    assert "nothing will run on bare: it has no GPU" in done.stderr
    assert "bare" not in hosts_of(lab, 2)
    planned = head(*sweep, "--dry-run", "--gpus", 0.5, "n=range:9", "--", "true")
    assert "9 jobs would run, 6 at once" in planned.stderr
    assert (
        "no machine can run this" in head(*sweep, "--gpus", 3, "n=1", "--", "true", code=2).stderr
    )
    assert "command not found" in head(*sweep, "n=1", "--", "pyton", code=2).stderr
    assert len(head.jobs()) == 11


def test_a_broken_machine_does_not_use_up_the_sweep(lab):
    head, (broken, _) = lab.head, lab.add("broken", "sound")
    script = "test $HOST = sound && exec puppet await=gate"
    batch = lab.sweep("n=range:30", "--", "sh", "-c", script)
    until(lambda: broken.states().count("failed") >= 4, "failures")
    until(lambda: set(broken.states()) <= {"failed", "cancelled"}, "the machine to be left alone")
    head.open()
    head("release", batch)  # If the first four trials all went to the broken machine, it halted.
    assert "every job has failed at once on broken" in head("wait", batch, code=1).stderr
    assert head.states(batch).count("done") >= 24


def test_a_sweep_whose_first_trials_fail_halts_although_one_waits_on_a_busy_machine(lab):
    head, (busy, _) = lab.head, lab.add("busy", "idle")
    busy.start_job()
    batch = lab.sweep("n=range:12", "--", "sh", "-c", "puppet await=go; exit 1")
    until(lambda: busy.states() == ["running", "queued"], "a trial to wait on the busy machine")
    head.open("go")
    assert "the rest are held" in head("wait", batch, code=1).stderr
    assert head.states(batch).count("held") >= 6


def test_the_head_can_be_one_of_the_machines(lab):
    head, _ = lab.head.simulate("1x24G"), lab.add("gpu1")
    lab.offer(head)
    batch = lab.sweep("n=1,2", "--", "sh", "-c", "echo loss: {n}; exec puppet await=gate")
    until(lambda: head.states(batch) == ["running"] * 2, "a trial on each machine")
    head.open()
    head("wait", batch)
    assert sorted(hosts_of(lab, batch)) == ["gpu1", "head"]
    assert [job["id"] for job in head.jobs()] == ["1.1", "1.2"]


def test_code_travels_once_to_a_machine_that_lacks_it(lab):
    head, (shares, lacks, stale) = lab.head, lab.add("shares", "lacks", "stale")
    train = """
        echo version $(cat lib/version.txt) in $PWD
        printf 'step,acc\\n1,0.%s\\n' $1 > $BERTH_JOB_DIR/metrics.csv
        exec puppet await=$2"""
    (head.cwd / "lib").mkdir()
    (head.cwd / "lib/version.txt").write_text("new")
    (head.cwd / "train.sh").write_text(train)
    (head.cwd / "weights.pt").write_bytes(b"\0")
    lacks.hide(head.folder)
    stale.hide(head.cwd)
    stale.admin(f"cd {head.cwd}; mkdir lib; echo old > lib/version.txt; touch train.sh weights.pt")

    command = "sh", "train.sh", "{n}", lab.folder / "gate"
    submitted = head("sweep", "--dask", lab.address, "--detach", "n=range:1:9", "--", *command)
    assert "a snapshot of the code goes to lacks, stale" in submitted.stderr
    assert "it leaves out weights.pt" in submitted.stderr
    until(lambda: head.states(1).count("running") == 3, "a trial on each machine")
    until(lambda: len(lacks.jobs()) == len(stale.jobs()) == 2, "a second trial on each")
    (lab.folder / "gate").touch()
    head("wait", 1)

    folders = {}
    for job in head.jobs(1):
        assert job["metrics"]["acc"] == int(job["params"]["n"]) / 10
        version, folder = re.fullmatch(r"version (.*) in (.*)\n", head.log(job["id"])).groups()
        assert version == "new"
        assert folders.setdefault(job["host"], folder) == folder
    assert folders["shares"] == str(head.cwd)
    assert not list(shares.folder.rglob("snapshots/*"))
    for host in lacks, stale:
        assert Path(folders[host.name]).is_relative_to(host.folder)
        assert len(list(host.folder.rglob("snapshots/2*"))) == 1
    assert (Path(folders["stale"]) / "weights.pt").is_symlink()
    assert head.json("metrics", "1.3")[0]["curves"]["acc"] == [[1, 0.3]]

    head("rm", 1)
    assert not list(head.folder.glob("state/archives/*"))


def test_a_retry_sends_the_mended_script_unless_it_was_frozen(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    gpu1.hide(head.folder)
    script = head.cwd / "train.sh"
    script.write_text("echo old in $PWD; exit 1")
    submit = "submit", "--dask", lab.address
    live = head(*submit, "--", "sh", "train.sh", script)
    assert f"{script} may be missing or old there" in live.stderr
    jobs = live.stdout.strip(), head(*submit, "--snapshot", "--", "sh", "train.sh").stdout.strip()

    def retry():
        head("wait", *jobs, code=1)
        head("retry", *jobs)
        head("wait", *jobs, code=1)
        return [head.log(job).split() for job in jobs]

    retry()
    assert len(list(gpu1.folder.rglob("snapshots/2*"))) == 2
    script.write_text("echo new in $PWD")
    (mended, _, folder), (frozen, _, _) = retry()
    assert (mended, frozen) == ("new", "old")
    assert f"ran in     {folder}\n" in head("show", jobs[0]).stdout


def test_plain_dask_workers_are_left_alone(lab):
    lab.add("gpu1")
    plain = lab.add_host("plain", None)
    flags = "--no-nanny", "--no-dashboard"
    worker = plain.start("dask", "worker", lab.address, *flags, env={"PYTHONPATH": ""})
    until(lambda: "Registered to" in worker.stderr.readline(), "the plain worker to join")
    lab.head("sweep", "--dask", lab.address, "n=1,2,3", "--", "true")
    worker.terminate()
    assert "berth" not in worker.stderr.read().replace(str(lab.folder), "")


def test_a_folder_too_large_for_a_snapshot_runs_only_where_it_is(lab):
    head, (_, lacks) = lab.head, lab.add("shares", "lacks")
    for number in range(300):
        with open(head.cwd / f"part{number}.py", "w") as file:
            file.write("#" * (MIB - 1))
    lacks.hide(head.folder)
    done = head("sweep", "--dask", lab.address, "n=1,2,3", "--", "true")
    assert "nothing will run on lacks: there is no folder" in done.stderr
    assert "too much source for a snapshot" in done.stderr
    assert hosts_of(lab, 1) == ["shares"] * 3


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def test_a_large_log_comes_whole_and_in_pieces(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    script = "puppet say=began await=gate; seq 20000000; printf '\\377\\0'"
    job = head.submit("--dask", lab.address, "--", "sh", "-c", script)
    until(lambda: head.log(job), "the job's first line")
    carriers = [lab.scheduler.pid, gpu1.worker.pid, *head.relays()]
    before = list(map(peak_memory, carriers))
    head.open()
    head.run("berth", "wait", job)
    here, there = Path(head.show(job)["log"]), Path(gpu1.show(1)["log"])
    assert here.stat().st_size > 160 * MIB
    head.run("cmp", here, there)
    assert all(peak_memory(pid) < it + 40 * MIB for pid, it in zip(carriers, before, strict=True))
    for log in here, there:
        log.unlink()


def test_a_sweep_waits_for_its_first_machine_and_a_worker_that_stops_gives_trials_back(lab):
    head = lab.head
    lab.start_scheduler()
    words = "n=1,2", "--", *head.gate(), "say={n}"
    sweep = head.start("berth", "sweep", "--dask", lab.address, *words)
    assert "berth worker --sweeps" in sweep.stderr.readline()
    until(lambda: head.jobs(), "the sweep to be queued")
    await_why(head, 1, "waits for a machine: the scheduler has no machine")
    (gpu1,) = lab.add("gpu1")
    until(lambda: gpu1.states() == ["running", "queued"], "gpu1 to have both trials")
    gpu1.worker.terminate()
    assert gpu1.worker.wait(PATIENCE) == 0
    assert gpu1.states() == ["running", "cancelled"]
    lab.add("gpu2")
    head.reach("1.2", "running")
    head.open()
    lab.offer(gpu1)
    assert sweep.wait(PATIENCE) == 0
    assert hosts_of(lab, 1) == ["gpu1", "gpu2"]


def test_a_follower_runs_where_its_trial_left_files(lab):
    head, _ = lab.head, lab.add("gpu1", "gpu2")
    script = "echo loss: {x} | tee {berth.dir}/model; puppet await=gate"
    options = ["--optimize", "loss:min", "--max-trials", 6, "x=uniform:0:1"]
    batch = lab.sweep(*options, "--", "sh", "-c", script)
    follow = ["--after-each", batch, "--", "cat", "{berth.after.dir}/model"]
    assert "different machines" in head("submit", "--dry-run", *follow).stderr
    follower = head.submit("--dask", lab.address, *follow)
    until(lambda: head.states(batch).count("running") == 2, "a trial on each machine")
    head.open()
    head("wait", batch, follower)
    assert hosts_of(lab, follower) == hosts_of(lab, batch)
    for job in head.jobs(follower):
        assert head.log(job["id"]) == f"loss: {job['params']['x']}\n"
