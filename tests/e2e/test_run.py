"""`berth run` behaves as the command itself would, and divides a lease inside a job."""

import os
import pty
import select
import signal
import subprocess

import pytest
from rig import BERTH, GIB, PATIENCE, alive, until


class Terminal:
    """An interactive bash on a pseudo-terminal."""

    def __init__(self, berth):
        self.fd, theirs = pty.openpty()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        shell = ["setsid", "-c", "bash", "--norc", "--noediting", "-i"]
        berth.start(*shell, env={"PS1": "ready> "}, start_new_session=False, **streams)
        os.close(theirs)
        self.unread = ""
        self.expect("ready> ")

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.fd], [], [], PATIENCE)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.fd, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before


@pytest.fixture
def terminal(berth):
    made = Terminal(berth)
    yield made
    os.close(made.fd)


def test_streams_and_status_pass_through(berth):
    done = berth("run", "--", "sh", "-c", "tr a b; echo warn >&2; exit 42", stdin="aaa", code=42)
    assert (done.stdout, done.stderr) == ("bbb", "warn\n")
    berth("run", "sh", "-c", "kill -USR1 $$", code=-signal.SIGUSR1)
    assert [(job["exit_code"], job["reason"]) for job in berth.jobs()] == [
        (42, "exit"),
        (None, "signal"),
    ]
    assert "no log" in berth("logs", 1, code=2).stderr


def test_ctrl_z_fg_and_ctrl_c(berth, terminal):
    terminal.type("berth run -- sh -c 'test -t 0 && echo $$ >pid; exec sed s/i/o/'\n")
    pid = int(berth.read("pid"))
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert berth.show("1")["state"] == "running"
    terminal.type("fg\n")
    until(lambda: "stopped" not in (berth.cwd / f"/proc/{pid}/status").read_text())
    terminal.type("ping\n")
    terminal.expect("pong")
    terminal.type("\x03")
    terminal.expect("ready> ")
    terminal.type("echo status=$?\n")
    terminal.expect("status=130")
    assert berth.finish("1")["signal"] == signal.SIGINT


def test_ctrl_c_reaches_a_command_that_handles_it_once(berth, terminal):
    script = "trap 'echo x >>caught' INT; echo >up; while ! test -e gate; do sleep 0.02; done"
    terminal.type(f'berth run -- sh -c "{script}"; echo status=$?\n')
    berth.read("up")
    terminal.type("\x03")
    berth.read("caught")
    berth.open()
    terminal.expect("status=0")
    assert berth.read("caught") == "x"


def test_it_says_why_it_waits_and_ctrl_c_gives_up_its_place(berth, terminal):
    berth.reach(berth.submit("--gpus", 4, "--", *berth.gate()), "running")
    terminal.type("berth run -- touch ran\n")
    terminal.expect("job 2 waits for a free GPU: GPU 0 runs job 1")
    terminal.type("\x03")
    assert berth.finish("2")["state"] == "cancelled"
    terminal.type("berth run --gpus 0 -- true\n")
    terminal.expect("--devices 0")
    assert not (berth.cwd / "ran").exists()


def test_a_followed_sweep_draws_a_bar_on_a_terminal(berth, terminal):
    terminal.type("berth sweep n=1,2 -- true\n")
    terminal.expect(f"[{'#' * 24}] 2/2")
    terminal.expect("STATE")


def test_a_signal_sent_to_berth_reaches_the_command(berth):
    script = "trap 'exit 0' TERM; echo >up; while :; do sleep 0.02; done"
    run = berth.start(BERTH, "run", "--", "sh", "-c", script)
    berth.read("up")
    run.terminate()
    assert run.wait() == 0
    assert berth.finish("1")["reason"] == "interrupted"


def test_cancel_timeout_and_retries(berth):
    held = berth.start(BERTH, "run", "--hold", "--", "true")
    assert "is held" in held.stderr.readline()
    berth("cancel", 1)
    assert (held.wait(), held.stderr.read()) == (125, "berth: job 1 was cancelled\n")
    late = berth("run", "--timeout", "50ms", "--", *berth.gate(), code=-signal.SIGTERM)
    assert "time limit" in late.stderr
    tries = berth("run", "--retries", 2, "--", "sh", "-c", "echo $BERTH_ATTEMPT; exit 7", code=7)
    assert tries.stdout.split() == ["1", "2", "3"]


def test_it_outlives_the_daemon_while_waiting_and_while_running(berth):
    first = berth.start(BERTH, "run", "--gpus", 4, "--", *berth.gate(), "exit=5")
    until(lambda: berth.states() == ["running"])
    second = berth.start(BERTH, "run", "--", "echo", "at last")
    assert "waits" in second.stderr.readline()
    berth.kill_daemon()
    berth.open()
    assert first.wait() == 5
    assert second.communicate()[0] == "at last\n"
    assert [(job["exit_code"], job["attempts"]) for job in berth.jobs()] == [(5, 1), (0, 1)]


def test_killing_berth_run_ends_its_tree_and_nothing_else(berth):
    script = "setsid sh -c 'echo $$ >away; exec sleep 999' & echo $$ >leader; exec env -i sleep 999"
    wrapper = 'sleep 999 & echo $! >bystander; exec "$@"'
    run = berth.start("sh", "-c", wrapper, "sh", BERTH, "run", "--", "sh", "-c", script)
    pids = [int(berth.read(name)) for name in ("away", "leader", "bystander")]
    until(lambda: str(pids[1]) in next(berth.folder.rglob("journals/*")).read_text())
    run.kill()
    assert berth.finish("1")["reason"] == "lost"
    assert [alive(pid) for pid in pids] == [False, False, True]


def test_a_child_that_the_shell_left_us_is_not_the_jobs(berth):
    wrapper = 'sleep 999 >/dev/null 2>&1 & echo $! >bystander; exec "$@"'
    berth.run("sh", "-c", wrapper, "sh", BERTH, "run", "--", "true")
    assert alive(int(berth.read("bystander")))


def test_inside_a_job_it_divides_the_lease(berth):
    berth.reach(berth.submit("--devices", 0, "--", *berth.gate("never")), "running")
    inner = "berth run -- sh -c 'echo $CUDA_VISIBLE_DEVICES $MASTER_PORT >$0; puppet await=gate'"
    script = f"for name in a b c d; do {inner} $name & done; wait"
    outer = berth.submit("--gpus", 3, "--", "sh", "-c", script)
    until(lambda: sorted(berth.states()[2:]) == ["queued", "running", "running", "running"])
    assert sorted(job["gpus"] for job in berth.jobs()[2:]) == [[], [1], [2], [3]]
    berth.open()
    berth("wait", outer)
    assert len({berth.read(name).split()[1] for name in "abcd"}) == 4


def test_inside_a_share_the_parts_are_of_the_share(berth):
    outer = ["run", "--gpu-mem", "8G", "--", BERTH, "run"]
    assert f"total={4 * GIB}" in berth(*outer, "--gpus", "1/2", "--", "puppet", "info").stdout
    assert f"total={8 * GIB}" in berth(*outer, "--", "puppet", "info").stdout
    assert "can give 8 GiB" in berth(*outer, "--gpu-mem", "9G", "--", "true", code=125).stderr


def test_submit_inside_a_job_has_the_outer_submitters_scope(berth):
    inner = [BERTH, "submit", "--gpus", "2", "--", "puppet", "info"]
    berth("run", "--gpu-mem", "2G", "--", *inner, env={"CUDA_VISIBLE_DEVICES": "1,3"})
    assert berth.finish("2")["gpus"] == [1, 3]
    assert f"total={24 * GIB}" in berth.log("2")


def test_closed_descriptors_stay_closed(berth):
    done = berth.run(
        "sh", "-c", f"{BERTH} run -- sh -c 'ls /proc/$$/fd' <&-", stderr=subprocess.STDOUT
    )
    assert done.stdout.split() == ["1", "2"]


def test_a_suspended_run_is_passed_over_while_it_waits_and_can_be_cancelled(berth, terminal):
    berth.reach(berth.submit("--gpus", 4, "--", *berth.gate()), "running")
    terminal.type("berth run --gpus 4 -- sh -c 'echo >up; exec sleep 999'\n")
    terminal.expect("job 2 waits")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    berth.open()
    berth("submit", "--wait", "--", "true")
    assert "suspended" in berth.why("2")
    terminal.type("fg\n")
    berth.read("up")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    berth("cancel", 2)
    assert berth.show("2")["state"] == "cancelled"


def test_a_cpu_job_can_submit_gpu_jobs(berth):
    inner = [BERTH, "submit", "--gpus", "2", "--", "true"]
    berth("submit", "--wait", "--gpus", 0, "--", *inner, env={"CUDA_VISIBLE_DEVICES": "1,3"})
    assert berth.finish("2")["gpus"] == [1, 3]


def test_inside_a_job_an_empty_device_list_stays_empty(berth):
    inner = ["env", "CUDA_VISIBLE_DEVICES=", BERTH, "run", "printenv", "CUDA_VISIBLE_DEVICES"]
    assert berth("run", "--gpus", 2, "--", *inner).stdout == "\n"


def test_a_new_daemon_gives_an_inner_job_its_real_gpu(berth):
    first = "berth run -- sh -c 'echo $PPID >first; exec puppet await=gate' &"
    second = "until test -e first; do sleep 0.01; done; berth run printenv CUDA_VISIBLE_DEVICES"
    job = berth.submit("--devices", 2, "--", "sh", "-c", f"{first} {second} 2>why")
    berth.read("why")
    daemon = berth.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    berth.open()
    until(lambda: not alive(int(berth.read("first"))))
    os.kill(daemon, signal.SIGKILL)
    berth("wait", job)
    assert berth.log(job) == "2\n"
