"""The queue goes on by itself after a full disk, a read-only folder or a deleted runtime folder.

Any berth command would start a daemon, so these tests watch the jobs' files until those have run.
"""

import contextlib
import mmap
import resource
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import BUILD, Rig, alive, until

# Each trial prints a metric, and notes that it has run.
TRIAL = ["sh", "-c", "echo >up; puppet await=gate; echo loss: 0.5; echo {n} >>ran"]


def await_trials(berth, count):
    path = berth.cwd / "ran"
    until(lambda: path.exists() and len(path.read_text().split()) >= count, "the trials to run")


def assert_ran_once(berth, batch, count):
    berth("wait", batch)
    assert (berth.cwd / "ran").read_text().split() == [str(n) for n in range(count)]
    assert [(job["attempts"], job["metrics"]["loss"]) for job in berth.jobs(batch)] == [
        (1, 0.5)
    ] * count


def start_sweep(berth):
    batch = berth.simulate("24G").sweep("n=range:3", "--", *TRIAL)
    berth.read("up")
    return batch


@contextlib.contextmanager
def mounted(folder, *arguments):
    folder.mkdir()
    if subprocess.run(["mount", *arguments, folder], capture_output=True).returncode:
        pytest.skip("we may not mount a small file system here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["tmpfs", "ext4"])
def small_disk(berth, request):
    """A new folder needs a free block on ext4, and none on tmpfs."""
    arguments = ["-t", "tmpfs", "-o", "size=4m,mode=700", "berth-test"]
    if request.param == "ext4":
        image = berth.folder / "image"
        if not (mkfs := shutil.which("mkfs.ext4")):
            pytest.skip("mkfs.ext4 is not on the PATH")
        berth.run(mkfs, "-q", "-m0", "-O", "^has_journal", image, "4m")
        arguments = ["-o", "loop,nodelalloc", image]
    with mounted(berth.folder / "state", *arguments) as disk:
        yield disk


def fill(berth, disk):
    berth.run("dd", "if=/dev/zero", f"of={disk}/filler", "bs=1k", code=1)
    return disk / "filler"


def test_the_queue_waits_on_a_full_disk_and_then_goes_on(berth, small_disk):
    batch = start_sweep(berth)
    follower = berth.start("berth", "wait", batch)
    filler = fill(berth, small_disk)
    berth.open()
    assert "missing from the log" in berth.finish(f"{batch}.1")["message"]
    assert "check that its disk has room" in berth.why(batch)
    assert berth.states(batch) == ["done", "queued", "queued"]
    until(lambda: berth.show(batch)["expected_end"] is None, "berth to forecast no end")
    assert "check that its disk has room" in berth("submit", "--", "true", code=1).stderr
    filler.unlink()
    await_trials(berth, 3)
    assert follower.wait() == 0
    assert_ran_once(berth, batch, 3)


def test_cancel_and_rm_make_room_when_a_job_keeps_filling_the_disk(berth, small_disk):
    berth.simulate("24G")
    script = "puppet await=gate; head -c 9000000 /dev/zero; echo >full; exec yes"
    job = berth.submit("--", "sh", "-c", script)
    sweep = berth.sweep("n=range:1000", "--", "true")
    last = berth.submit("--", "sh", "-c", "echo >ran")
    berth.open()
    berth.read("full")
    berth("cancel", sweep, job)
    assert berth.states()[:2] == ["cancelled"] * 2
    berth("rm", job, sweep)
    berth.read("ran")
    berth("wait", last)


def test_a_daemon_starts_on_a_full_disk_and_loses_no_outcome(berth, small_disk):
    script = "echo >up; puppet await=gate; head -c 9000000 /dev/zero; echo >through; exit 3"
    job = berth.submit("--", "sh", "-c", script)
    queued = berth.submit("--after", job, "--hold", "--", "true")
    berth.read("up")
    berth("daemon", "stop")
    berth.open()
    berth.read("through")
    until(lambda: not berth.processes())
    assert berth.show(job)["exit_code"] == 3
    assert "missing from the log" in berth.show(job)["message"]
    assert berth.show(queued)["reason"] == "dependency"
    berth("rm", queued, job)
    berth("run", "--", "true")


def test_a_keeper_holds_an_outcome_that_its_journal_has_no_room_for(berth, small_disk):
    script = "echo $$ >up; puppet await=gate; for i in $(seq 200); do echo m${i}_loss: 0.5; done"
    job = berth.submit("--", "sh", "-c", script)
    pid = int(berth.read("up"))
    berth("daemon", "stop")
    fill(berth, small_disk)
    berth.open()
    until(lambda: not alive(pid))
    ended = berth.finish(job)
    assert (ended["state"], len(ended["metrics"])) == ("done", 200)
    berth("daemon", "stop")
    until(lambda: not berth.processes())


def test_a_waiting_run_waits_for_room_too(berth, small_disk):
    job, _ = berth.simulate("24G").start_job()
    run = berth.start("berth", "run", "--", "true")
    until(lambda: berth("show", 2, code=None).returncode == 0)
    filler = fill(berth, small_disk)
    berth.open()
    berth("wait", job)
    berth.why("last")
    assert berth.states() == ["done", "queued"]
    filler.unlink()
    assert run.wait() == 0


def test_a_read_only_state_folder_is_named(berth, small_disk):
    job = berth.submit("--hold", "--", "true")
    berth("daemon", "stop")
    # The folder stays busy until the kernel has closed the files of the daemon that is exiting.
    until(lambda: berth.run("mount", "-o", "remount,ro", small_disk, code=None).returncode == 0)
    assert "Read-only file system; mend that, or set BERTH_HOME" in berth("ls", code=1).stderr
    until(lambda: not berth.processes())
    subprocess.run(["mount", "-o", "remount,rw", small_disk], check=True)
    assert berth.show(job)["state"] == "held"


def test_the_queue_goes_on_after_its_folder_was_unwritable(berth):
    batch = start_sweep(berth)
    # Permissions do not bind root, but this does.
    with contextlib.ExitStack() as mended:
        if berth.run("chattr", "+i", berth.store, code=None).returncode == 0:
            mended.callback(berth.run, "chattr", "-i", berth.store)
        else:
            berth.store.chmod(0o500)
            mended.callback(berth.store.chmod, 0o700)
        if berth.run("test", "-w", berth.store, code=None).returncode == 0:
            pytest.skip("we cannot make a folder unwritable here")
        berth.open()
        berth("wait", f"{batch}.1")
        assert f"cannot write in {berth.store}" in berth.why(batch)
    await_trials(berth, 3)
    assert_ran_once(berth, batch, 3)


def test_a_store_that_cannot_be_written_acknowledges_nothing(berth):
    job, _ = berth.start_job()
    resource.prlimit(berth.daemon_pid(), resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    assert "check that its disk has room" in berth("submit", "--", "touch", "ran", code=1).stderr
    berth.open()
    berth("wait", job)
    assert [job["id"] for job in berth.jobs()] == [job]
    assert not (berth.cwd / "ran").exists()


def test_a_deleted_runtime_folder_loses_no_outcome(berth):
    (first, _), (second, pid) = berth.start_job(), berth.start_job()
    daemon = berth.daemon_pid()
    shutil.rmtree(next(berth.runtime.glob("*/socket")).parent)
    until(lambda: not alive(daemon), "the daemon to notice")
    berth("cancel", second)
    assert (berth.show(second)["state"], alive(pid)) == ("cancelled", False)
    berth.open()
    assert berth.finish(first)["state"] == "done"


def test_the_queue_goes_on_after_its_runtime_folder_is_deleted(berth):
    batch = start_sweep(berth)
    run = berth.start("berth", "run", "--", "true")
    until(lambda: berth("show", 2, code=None).returncode == 0)
    daemon = berth.daemon_pid()
    folder = next(berth.runtime.glob("*/socket")).parent
    for each in (berth.sim, folder):
        shutil.rmtree(each)
    until(lambda: not alive(daemon), "the daemon to notice")
    until(lambda: len(list(folder.glob("*.socket"))) == 2, "both keepers to listen again")
    berth.open()
    await_trials(berth, 3)
    assert run.wait() == 0
    assert_ran_once(berth, batch, 3)


class FailingWrites:
    """Starts a daemon whose writes can be made to fail, with its keepers' and its successors'."""

    def __init__(self, berth):
        path = berth.folder / "writes"
        path.write_bytes(bytes(24))
        with path.open("r+b") as file:
            self.counters = mmap.mmap(file.fileno(), 0)
        (berth.folder / "state").mkdir()
        env = {
            "LD_PRELOAD": str(BUILD / "tests/wrappers/libfailing_writes.so"),
            "FAILING_WRITES": str(path),
            "LD_LIBRARY_PATH": f"{BUILD}/lib/berth/sim",
        }
        berth.run(BUILD / "lib/berth/berthd", "--revive", env=env, stdout=None, stderr=None)
        until(lambda: berth("daemon", "status", code=None).returncode == 0)

    @property
    def count(self):
        return struct.unpack_from("q", self.counters)[0]

    def fail(self, skipped, failed):
        first = self.count + skipped
        self.counters[8:] = struct.pack("qq", first, first + failed)


def run_with_failure(folder, skipped, failed):
    """Return whether the sweep was accepted, and the number of writes since it was submitted."""
    folder.mkdir()
    with contextlib.closing(Rig(folder, "24G")) as berth:
        writes = FailingWrites(berth)
        before = writes.count
        berth.open()
        writes.fail(skipped, failed)
        answer = berth("sweep", "--detach", "n=range:2", "--", *TRIAL, code=None)
        if answer.returncode == 0:
            await_trials(berth, 2)
        total = writes.count - before
        writes.fail(0, 0)
        if answer.returncode == 0:
            assert_ran_once(berth, answer.stdout.strip(), 2)
        else:
            assert "check that its disk has room" in answer.stderr
            assert berth.jobs() == []
            assert not (berth.cwd / "ran").exists()
    return answer.returncode == 0, total


@pytest.mark.parametrize("failed", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_each_write_of_a_submission_a_start_and_an_end_may_fail(tmp_path, failed):
    _, total = run_with_failure(tmp_path / "sound", 0, 0)
    with ThreadPoolExecutor(8) as pool:
        runs = pool.map(lambda n: run_with_failure(tmp_path / str(n), n, failed), range(total))
        assert {accepted for accepted, _ in runs} == {False, True}


def test_stopping_the_daemon_ends_its_wait_for_a_disk(berth):
    writes = FailingWrites(berth)
    writes.fail(0, 1 << 40)
    berth("submit", "--", "true", code=1)
    berth("daemon", "stop")
    until(lambda: not berth.processes())


def test_those_who_wait_outlast_a_store_that_cannot_be_opened(berth):
    berth.simulate("24G")
    sweep = berth.start("berth", "sweep", "n=range:3", "--", *TRIAL)
    berth.read("up")
    run = berth.start("berth", "run", "--", "true")
    until(lambda: berth("show", 2, code=None).returncode == 0)
    jobs = next((berth.folder / "state").rglob("jobs"))
    jobs.chmod(0o777)  # No daemon starts while other users could write there.
    berth.kill_daemon()
    until(lambda: "waiting until that is mended" in sweep.stderr.readline())
    berth.open()
    await_trials(berth, 1)
    jobs.chmod(0o700)
    assert (sweep.wait(), run.wait()) == (0, 0)
    assert_ran_once(berth, "1", 3)
