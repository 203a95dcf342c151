"""Today's berth takes over the store, the keepers and the waiting clients of each release."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
import releases
from rig import BERTH, BUILD, CONTEXT, GIB, REPO, Process, alive, narrowed, outcomes, until

# The first test builds the release.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

AUTO = ["--gpu-mem", "auto"]
# These scripts exit 0 when they are stopped, so only berth's own record tells them from a success.
OBLIGING = "trap 'exit 0' TERM; echo $PPID >keeper-$BERTH_JOB_ID; "
SLOW_TO_STOP = "trap 'echo >told-$BERTH_JOB_ID; puppet await=gate; exit 0' TERM; "
FOR_EVER = "sleep 999 & wait"


@pytest.fixture(params=releases.RELEASES)
def berth(berth, request):
    """A rig that runs a release. The simulated driver is today's throughout."""
    prefix = berth.folder / "prefix"
    shutil.copytree(releases.installed(request.param), prefix, symlinks=True)
    shutil.rmtree(prefix / "lib/berth/sim")
    shutil.copytree(BUILD / "lib/berth/sim", prefix / "lib/berth/sim")
    berth.program = prefix / "bin/berth"
    berth.env["PATH"] = f"{prefix}/bin:{berth.env['PATH']}"
    berth.env["PYTHONPATH"] = str(prefix / "python")
    return berth


def upgrade(berth):
    """Replace each program by a rename, as a package manager does, and reach the new daemon."""
    prefix = berth.program.parents[1]
    programs = [path for path in (BUILD / "lib/berth").iterdir() if path.is_file()]
    programs.sort(key=lambda path: path.name == "berthd")
    for path in [BUILD / "lib/libberth.so.0", *programs, BERTH]:
        shutil.copy(path, prefix / "new")
        (prefix / "new").rename(prefix / path.relative_to(BUILD))
    shutil.rmtree(prefix / "python")
    shutil.copytree(REPO / "python", prefix / "python")
    assert os.path.samefile(f"/proc/{berth.daemon_pid()}/exe", prefix / "lib/berth/berthd")


def shell(script):
    return ["--", "sh", "-c", script]


def counted(steps):
    """A puppet that records each of its starts."""
    return shell(f"echo $BERTH_JOB_ID >>starts; echo $PPID >keeper-$BERTH_JOB_ID; puppet {steps}")


def starts(berth):
    return sorted(berth.read("starts").split())


def keeper_of(berth, job):
    return int(berth.read(f"keeper-{job}"))


def reports(berth, *sweeps):
    jobs = berth.jobs()
    return {
        "list": jobs,
        "jobs": {job["id"]: berth.show(job["id"]) for job in jobs},
        "logs": {job["id"]: berth("logs", job["id"], code=None).stdout for job in jobs},
        "sweeps": {sweep: berth.show(sweep) for sweep in sweeps},
        "results": {sweep: berth.json("results", sweep) for sweep in sweeps},
    }


def test_finished_work_is_reported_the_same(berth):
    berth.simulate("1x24G,1x80G")
    (berth.cwd / "broken").write_text("#!/no/such/interpreter\n")
    (berth.cwd / "broken").chmod(0o755)
    failed = berth.submit(*shell("echo oh no; exit 3"))
    expected = {
        failed: ["exit"],
        berth.submit("--name", "naïve", "--priority", 2, "--", "echo", b"\xff loss: 1"): ["done"],
        berth.submit("--gpus", 0, *shell("kill -SEGV $$")): ["signal"],
        berth.submit("--", "./broken"): ["launch"],
        berth.submit("--timeout", "100ms", "--", "sleep", 999): ["timeout"],
        berth.submit("--gpu-mem", "2G", "--", "puppet", "alloc=3G"): ["gpu-memory"],
        berth.submit("--retries", 2, *shell("test $BERTH_ATTEMPT = 2")): ["exit", "done"],
        berth.submit("--after", failed, "--", "true"): [],
    }
    for number, outcome in [(signal.SIGTERM, "interrupted"), (signal.SIGKILL, "lost")]:
        job = berth.submit(*shell(OBLIGING + FOR_EVER))
        os.kill(keeper_of(berth, job), number)
        expected[job] = [outcome]
    berth("wait", "--all", code=1)
    blocker, _ = berth.start_job("--devices", 1)
    moved = berth.submit(*AUTO, "--", "puppet", "alloc=40G")
    until(lambda: berth.show(moved)["restarts"] == 1)
    never_started = berth.submit("--hold", "--", "true")
    berth("cancel", blocker, never_started)
    expected |= {blocker: ["cancelled"], moved: ["restarted", "done"], never_started: []}
    berth("run", "--gpus", "1/4", "--", "puppet", "alloc=1G")
    grid = berth.sweep("lr=0.1,1e-3", "act=relu,a b", *shell("echo loss: {lr}; test {act} = relu"))
    script = "for i in 1 2 3; do echo loss: {w}; done; test {w} = 1 || sleep 999"
    pruned = berth.sweep("--stop-early", "loss:min", "--max-parallel", 1, "w=1,9", *shell(script))
    berth("wait", "--all", code=None)

    before = reports(berth, grid, pruned)
    assert {job: outcomes(before["jobs"][job]) for job in expected} == expected
    assert berth.states(pruned) == ["done", "pruned"]
    assert "dependency" in [job["reason"] for job in before["list"]]
    upgrade(berth)
    assert narrowed(reports(berth, grid, pruned), before) == before

    berth("retry", failed)
    assert outcomes(berth.finish(failed)) == ["exit", "exit"]
    assert berth.submit("--", "true") == str(int(pruned) + 1)


def test_waiting_work_is_reported_the_same_and_then_runs(berth):
    berth.simulate("2x24G")
    script = "echo $BERTH_JOB_ID >>starts; echo loss: {n}; test {n} -le 2 || puppet await=gate"
    sweep = berth.sweep("--max-parallel", 1, "n=range:1:6", *shell(script))
    berth.reach(f"{sweep}.3", "running")
    berth("pause")
    berth.open()
    berth.reach(f"{sweep}.3", "done")
    berth("hold", f"{sweep}.5")
    berth("cancel", f"{sweep}.6")
    held = berth.submit("--hold", *counted("say=held"))
    after_held = berth.submit("--after", held, *counted("say=after"))
    failing = berth.submit("--retries", 1, *counted("exit=4"))
    after_failing = berth.submit("--after", failing, *counted("say=never"))
    (berth.cwd / "inner").mkdir()
    script = "echo $FLAVOUR $(basename $PWD); puppet try=2G try=3G"
    share = berth.submit(
        "--gpu-mem", "4G", *shell(script), env={"FLAVOUR": "mint"}, cwd=berth.cwd / "inner"
    )

    before = reports(berth, sweep)
    upgrade(berth)
    assert narrowed(reports(berth, sweep), before) == before
    assert "paused" in berth.why(share)

    berth("resume")
    berth("wait", share, f"{sweep}.4")
    assert berth.log(share).split()[:4] == ["mint", "inner", "ok", "refused"]
    assert berth.finish(after_failing)["reason"] == "dependency"
    assert [berth.show(job)["state"] for job in (held, after_held)] == ["held", "queued"]
    berth("release", held, sweep)
    berth("wait", after_held, f"{sweep}.5")
    assert berth.states(sweep) == ["done"] * 5 + ["cancelled"]
    trials = [f"{sweep}.{n}" for n in range(1, 6)]
    assert starts(berth) == sorted([*trials, held, after_held, failing, failing])


def test_running_jobs_keep_their_leases_and_run_once(berth):
    berth.simulate("2x24G")
    whole = berth.submit(*counted("alloc=5G touch=whole await=gate"))
    steps = "alloc=3G touch=share await=gate try=4G alloc=6G"
    share = berth.submit("--gpu-mem", "8G", *counted(steps))
    retried = berth.submit("--gpus", 0, "--retries", 1, *counted("touch=cpu await=gate exit=5"))
    until(lambda: all((berth.cwd / name).exists() for name in ("whole", "share", "cpu")))
    large = berth.submit("--gpu-mem", "20G", *counted("alloc=19G"))

    def leases():
        keys = ["state", "started", "lease", "gpus", "gpu_uuids", "cpus", "gpu_mem", "gpu_mem_peak"]
        jobs = [[job[key] for key in keys] for job in berth.jobs()]
        return jobs, [gpu["memory_granted"] for gpu in berth.json("gpus")]

    before = leases()
    upgrade(berth)
    assert "waits for 20 GiB" in berth.why(large)
    assert leases() == before
    assert berth.states() == ["running"] * 3 + ["queued"]
    berth.kill_daemon()
    assert leases() == before

    berth.open()
    berth("wait", whole, large)
    assert berth.show(whole)["gpu_mem_peak"] == 5 * GIB + CONTEXT
    assert berth.finish(share)["reason"] == "gpu-memory"
    assert berth.log(share).startswith("ok\n")
    assert outcomes(berth.finish(retried)) == ["exit", "exit"]
    assert berth.show(retried)["history"][0]["exit_code"] == 5
    assert starts(berth) == sorted([whole, share, retried, retried, large])


def test_an_auto_job_still_grows_and_can_be_restarted(berth):
    berth.simulate("24G")
    script = OBLIGING + "puppet alloc=9G await=more alloc=9G await=gate & wait $!"
    berth.sweep(*AUTO, "n=1,2", *shell(script))
    until(lambda: all(9 * GIB < (job["gpu_mem"] or 0) < 10 * GIB for job in berth.jobs()))
    until(lambda: all(job["gpu_mem_peak"] > 9 * GIB for job in berth.jobs()))
    upgrade(berth)
    berth.open("more")
    until(lambda: berth.show("1.1")["gpu_mem_peak"] == 18 * GIB + CONTEXT, "the older job to grow")
    assert berth.show("1.1")["gpu_mem"] > 18 * GIB
    berth.open()
    berth("wait", 1)
    assert [outcomes(job) for job in berth.jobs()] == [["done"], ["restarted", "done"]]


def test_jobs_of_old_keepers_are_stopped_and_never_reported_done(berth):
    berth.simulate("8x24G")

    def start(script, *options):
        job = berth.submit("--grace", "1h", *options, *shell(OBLIGING + script))
        keeper_of(berth, job)
        return job

    cancelled, interrupted, lost = (start(FOR_EVER) for _ in range(3))
    chatter = "until test -e quiet; do echo; sleep 0.05; done; "
    idle = start(chatter + FOR_EVER, "--idle-timeout", "3s")
    overdue = start(SLOW_TO_STOP + FOR_EVER, "--timeout", "2s")
    half_cancelled = start(SLOW_TO_STOP + "echo >ready; " + FOR_EVER)
    berth.read("ready")
    canceller = berth.start(berth.program, "cancel", half_cancelled)
    berth.read(f"told-{overdue}"), berth.read(f"told-{half_cancelled}")
    late = start(FOR_EVER, "--timeout", "3s")
    upgrade(berth)
    assert [berth.show(job)["state"] for job in (idle, overdue, half_cancelled)] == ["running"] * 3

    berth.open("quiet"), berth.open()
    berth("cancel", cancelled)
    os.kill(keeper_of(berth, interrupted), signal.SIGTERM)
    os.kill(keeper_of(berth, lost), signal.SIGKILL)
    expected = {
        cancelled: ["cancelled"],
        interrupted: ["interrupted"],
        lost: ["lost"],
        idle: ["timeout"],
        overdue: ["timeout"],
        half_cancelled: ["cancelled"],
        late: ["timeout"],
    }
    assert {job: outcomes(berth.finish(job)) for job in expected} == expected
    assert "--idle-timeout" in berth.show(idle)["message"]
    assert "--timeout" in berth.show(late)["message"]
    assert canceller.wait() == 0


def test_a_job_of_an_old_keeper_gives_way_but_keeps_its_time_limit(berth):
    berth.simulate("1x24G")
    job = berth.submit("--name", "old", *shell(OBLIGING + FOR_EVER))
    keeper_of(berth, job)
    upgrade(berth)
    assert "berth requeue" in berth("edit", "old", "--timeout", "1h", code=2).stderr
    berth("edit", "old", "--preemptible")
    berth("submit", "--wait", "--priority", 1, "--", "true")
    first = berth.show(job)["history"][0]
    assert first["outcome"] == "preempted" and "--preemptible" in first["message"]


def test_jobs_that_ended_with_no_daemon_are_reported_truly(berth):
    jobs = [
        berth.submit(*counted("alloc=2G await=gate 'say=loss: 0.5'")),
        berth.submit(*counted("await=gate exit=7")),
        berth.submit("--gpu-mem", "2G", *counted("await=gate alloc=3G")),
        berth.submit(*shell(OBLIGING + FOR_EVER)),
    ]
    follower = berth.submit("--after", jobs[0], *counted("say=next"))
    keepers = [keeper_of(berth, job) for job in jobs]
    berth("daemon", "stop")
    berth.open()
    os.kill(keepers[-1], signal.SIGTERM)
    until(lambda: not any(map(alive, keepers)), "the keepers to end")
    berth("daemon", "status", code=1)

    upgrade(berth)
    done, failed, *_ = ended = [berth.show(job) for job in jobs]
    assert [*map(outcomes, ended)] == [["done"], ["exit"], ["gpu-memory"], ["interrupted"]]
    assert (done["metrics"], done["gpu_mem_peak"]) == ({"loss": 0.5}, 2 * GIB + CONTEXT)
    assert failed["exit_code"] == 7
    berth("wait", follower)
    assert starts(berth) == sorted([*jobs[:3], follower])


def test_clients_of_the_release_carry_on(berth):
    berth.simulate("24G")
    running = berth.start(berth.program, "run", *counted("await=gate exit=6"))
    keeper_of(berth, 1)
    waiting = berth.start(berth.program, "run", "--gpu-mem", "4G", *counted("try=2G try=3G"))
    until(lambda: berth.states() == ["running", "queued"])
    unwanted = berth.start(berth.program, "run", *counted("say=never"))
    until(lambda: berth.states() == ["running", "queued", "queued"])
    watcher = berth.start(berth.program, "wait", 2)
    until(lambda: "runs job 1" in berth.why(2) and Process(watcher.pid).state == "S")

    upgrade(berth)
    assert "runs job 1" in berth.why(2)
    berth("cancel", 3)
    assert unwanted.wait() != 0
    berth.open()
    assert (running.wait(), waiting.wait(), watcher.wait()) == (6, 0, 0)
    assert waiting.stdout.read().split() == ["ok", "refused"]
    assert [outcomes(job) for job in berth.jobs()] == [["exit"], ["done"], []]
    assert starts(berth) == ["1", "2"]


def test_trials_are_pruned_against_what_the_release_recorded(berth):
    """Trial 1 has ended, trial 2 reports only after the upgrade, and trial 3 starts after it."""
    script = OBLIGING + "test {w} = 1 || puppet await=gate; for i in 1 2 3; do echo loss: {w}; done"
    script += "; test {w} = 1 && exit; " + FOR_EVER
    berth.sweep("--stop-early", "loss:min", "--max-parallel", 1, "w=1,8,9", *shell(script))
    keeper_of(berth, "1.2")
    upgrade(berth)
    berth.open()
    berth("wait", 1)
    assert berth.states(1) == ["done", "pruned", "pruned"]
    assert [job["metrics"] for job in berth.jobs(1)] == [{"loss": 1}, {"loss": 8}, {"loss": 9}]


def test_learned_sizes_and_finished_trials_are_remembered(berth):
    berth.simulate("24G")
    command = shell("test -e first || puppet await=gate; trial --mib={mib} --seconds=0.7")
    berth.open("first")
    berth("sweep", *AUTO, "mib=2000,9000", *command)
    (berth.cwd / "first").unlink()
    upgrade(berth)
    left = berth.json("sweep", "--dry-run", "--skip-done", "mib=2000,9000,500", *command)
    assert [trial["params"] for trial in left] == [{"mib": "500"}]
    berth.sweep(*AUTO, "mib=9000,2000", *command)
    until(lambda: berth.states("2") == ["running"] * 2)
    assert [job["gpu_mem"] >> 20 for job in berth.jobs("2")] == [9000, 2000]


EXECUTOR_SCRIPT = """
import dataclasses, berth

@dataclasses.dataclass
class Answer:
    value: int

def load():
    global model
    model = 10

def scale(n):
    return Answer(model * n)

print("imported", flush=True)
while input():
    for fresh in (False, True):
        with berth.Executor(1, gpu_mem="4G", initializer=load, fresh=fresh) as pool:
            assert list(pool.map(scale, range(3))) == [Answer(0), Answer(10), Answer(20)]
    print("mapped", flush=True)
"""


def test_an_executor_of_the_release_uses_todays_workers(berth):
    """A notebook keeps the package that it imported, but each new worker imports it afresh."""
    (berth.cwd / "notebook.py").write_text(EXECUTOR_SCRIPT)
    notebook = berth.start(sys.executable, "notebook.py", stdin=subprocess.PIPE)
    print("go", file=notebook.stdin, flush=True)
    assert [notebook.stdout.readline() for _ in range(2)] == ["imported\n", "mapped\n"]
    upgrade(berth)
    assert notebook.communicate("go\n\n") == ("mapped\n", "")
    berth.run(sys.executable, "notebook.py", stdin="go\n\n")
    # Sizes are learned for each command, so the workers' command must not change.
    assert [job["command"] for job in berth.jobs()] == [berth.show(1)["command"]] * 6


def test_workers_are_never_undercounted_by_the_daemon_of_another_installation(berth):
    berth("daemon", "start")
    done = berth.run(BERTH, "worker", "--dry-run", code=None)
    assert "4 workers" in done.stdout or "'berth daemon stop'" in done.stderr
    berth("daemon", "stop")
    assert "4 workers" in berth.run(BERTH, "worker", "--dry-run").stdout
