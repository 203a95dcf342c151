"""--remote, against a real sshd on loopback with a berth of its own behind it."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from rig import BERTH, Process, Rig, alive, until
from viewer import Viewer

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")
pytestmark = pytest.mark.skipif(not SSHD, reason="openssh-server is not installed")

HOSTILE = [
    "a b",
    "it's",
    '"q"',
    "$HOME",
    "`id`",
    "$(id)",
    "*",
    "",
    "\\",
    "a\nb;",
    "\x1b\udcff",
    "~",
]


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    """One key serves as the host's and as the user's."""
    path = tmp_path_factory.mktemp("ssh") / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def box(berth, key, tmp_path_factory):
    """The other machine, which the `berth` fixture reaches as `box` and by default."""
    box = Rig(tmp_path_factory.mktemp("box"))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (box.folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {key}
        AuthorizedKeysFile {key}.pub
        PasswordAuthentication no
        StrictModes no
        PidFile none
        SetEnv {" ".join(f'"{name}={value}"' for name, value in box.env.items())}
    """)
    (berth.folder / "known_hosts").write_text("box " + Path(f"{key}.pub").read_text())
    (berth.folder / "ssh_config").write_text(f"""
        Host box
        HostName 127.0.0.1
        Port {port}
        HostKeyAlias box
        IdentityFile {key}
        UserKnownHostsFile {berth.folder}/known_hosts
        KexAlgorithms curve25519-sha256
        BatchMode yes
    """)
    # ssh finds its config through the password database, not through HOME.
    ssh = f'exec {shutil.which("ssh")} -F {berth.folder}/ssh_config "$@"'
    script(berth.folder / "bin/ssh", f"echo $$ > {berth.cwd}/../ssh.pid; {ssh}")
    berth.env |= {"PATH": f"{berth.folder}/bin:{berth.env['PATH']}", "BERTH_REMOTE": "box"}
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # sshd insists on it when root starts it
    try:
        box.sshd = box.start(SSHD, "-D", "-e", "-f", box.folder / "sshd_config")
        assert "listening" in box.sshd.stderr.readline()
        yield box
    finally:
        box.close()


def test_from_a_laptop_to_the_best_trial(berth, box):
    del berth.env["BERTH_REMOTE"]
    (berth.cwd / "train.py").write_text(
        "import sys; print('loss:', abs(300 - int(sys.argv[1].split('=')[1])))"
    )
    sweep = ["--gpu-mem", "auto", "--hold", "window=100,200,300,400", "--", "python", "train.py"]
    assert berth("--remote", "box", "sweep", *sweep).stdout == "1\n"
    (berth.cwd / "train.py").unlink()
    berth("--remote", "box", "release", 1)
    box("wait", 1)
    table = berth("--remote", "box", "results", 1, "--min", "loss").stdout
    assert table.splitlines()[1].split()[:3] == ["1.3", "300", "0"]
    assert berth("--remote", "box", "logs", "1.1").stdout == "loss: 200\n"
    berth("--remote", "box", "report", 1, "-o", "page.html")
    assert '"charted":["loss"]' in (berth.cwd / "page.html").read_text()
    assert not list(box.folder.rglob("page.html"))
    assert berth.jobs() == []


def test_arguments_arrive_byte_for_byte_and_variables_stay_behind(berth, box):
    command = ["sh", "-c", 'printf "[%s]" "$SECRET" "$SENT" "$@"', "sh", *HOSTILE]
    options = ["--name", "".join(HOSTILE), "--env", "SENT=$x"]
    berth("sweep", *options, "w=$(id) '", "--", *command, env={"SECRET": "1"})
    job = box.show("1.1")
    assert job["name"] == "".join(HOSTILE)
    assert box.log("1.1") == "".join(f"[{word}]" for word in ["", "$x", *HOSTILE, "--w=$(id) '"])


def test_a_host_has_its_setup_and_its_data(berth, box):
    project = box.folder / "my project"
    (project / "data").mkdir(parents=True)
    (project / "data/set.txt").write_text("remote data\n")
    (project / "job.sh").write_text("echo stale")
    (berth.cwd / "data").mkdir()
    (berth.cwd / "data/set.txt").write_text("local data\n")
    script(berth.cwd / "job.sh", "cat data/set.txt; echo $MADE")
    (box.folder / ".bashrc").write_text("printf 'noise from a login script'")
    setup = "echo more noise; export MADE='by setup'"
    berth("remote", "box", "--setup", setup, "--project", "~/my project")
    assert berth.json("remote") == {"box": {"setup": setup, "project": "~/my project"}}

    submitted = berth("submit", "--json", "--wait", "--", "./job.sh")
    assert json.loads(submitted.stdout)["id"] == "1"
    assert "left out of the snapshot: data/" in submitted.stderr
    assert box.log(1) == "remote data\nby setup\n"
    berth("remote", "box", "--project", "/nowhere")
    assert "no project folder /nowhere" in berth("submit", "--", "true", code=2).stderr


def test_trials_come_from_local_files_and_history_follows_the_local_folder(berth, box):
    (berth.cwd / "trials.csv").write_text("w\n1\n2\n")
    berth("sweep", "@trials.csv", "--", "true")
    again = berth("sweep", "--json", "--skip-done", "@-", "--", "true", stdin="w\n1\n2\n3\n")
    assert [job["params"] for job in json.loads(again.stdout)] == [{"w": "3"}]
    berth("submit", "--gpus", 9, "--", "true", code=2)
    assert len(list(box.folder.glob("state/simulated/*/snapshots/*"))) == 2


def test_run_has_our_input_and_gives_its_status(berth, box):
    script(berth.cwd / "job.sh", "tr a-z A-Z; exit 7")
    assert berth("run", "--", "./job.sh", stdin="quiet\n", code=7).stdout == "QUIET\n"
    assert box.show(1)["exit_code"] == 7
    assert not list(box.folder.glob("state/parcel-*"))


def test_run_goes_on_after_the_end_of_its_input_and_loses_no_output(berth, box):
    job = f"cat; echo read >&2; puppet await={box.cwd}/gate; seq 200000; seq 50000 >&2"
    caller = berth.start(BERTH, "run", "--", "sh", "-c", job)
    assert "read\n" in caller.stderr
    box.why(1)
    box.open()
    output, errors = caller.communicate()
    assert output.split() == [str(n + 1) for n in range(200000)]
    assert errors.split() == [str(n + 1) for n in range(50000)]
    assert (caller.returncode, box.show(1)["state"]) == (0, "done")


def test_a_command_may_signal_its_own_process_group(berth, box):
    job = "trap '' USR1; kill -USR1 0; echo alive; exit 7"
    assert berth("run", "--", "sh", "-c", job, code=7).stdout == "alive\n"


def start_in_foreground(berth, *options, trap="-"):
    """Return the local berth, and the pid of its remote command, which has this SIGTERM trap."""
    job = f"trap {shlex.quote(trap)} TERM; puppet alloc=1G say=$$ await=never"
    caller = berth.start(BERTH, *options, "--", "sh", "-c", job, stdin=subprocess.PIPE)
    return caller, int(caller.stdout.readline())


def check_that_the_gpus_came_back(box, pid):
    assert box.finish(1)["reason"] == "interrupted"
    assert not alive(pid)
    box("run", "--gpus", 4, "--", "true")
    until(lambda: not any(map(runs_berth, box.processes())), "berth to leave the other side")


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL", "drop"])
def test_run_ends_with_its_caller_and_can_save_its_work(berth, box, ending):
    save = f"seq 100000 && echo saving >&2 && echo saved > {box.cwd}/checkpoint; exit 0"
    caller, pid = start_in_foreground(berth, "run", trap=save)
    if ending == "drop":
        os.kill(int(berth.read("../ssh.pid")), signal.SIGKILL)
    else:
        caller.send_signal(signal.Signals[ending])
    assert caller.wait() == (255 if ending == "drop" else -signal.Signals[ending])
    assert box.read("checkpoint") == "saved"
    check_that_the_gpus_came_back(box, pid)


def test_a_run_that_ignores_sigterm_is_killed_after_its_grace(berth, box):
    caller, pid = start_in_foreground(berth, "run", "--grace", "0.1s", trap="")
    caller.kill()
    check_that_the_gpus_came_back(box, pid)
    assert box.show(1)["signal"] == signal.SIGKILL


def test_run_ends_although_a_shared_connection_stays_open(berth, box):
    with (berth.folder / "ssh_config").open("a") as config:
        config.write(f"ControlPath {berth.runtime}/ssh\n")
    master = berth.start(berth.folder / "bin/ssh", "-M", "-N", "box")
    until((berth.runtime / "ssh").exists, "the shared connection")
    caller, pid = start_in_foreground(berth, "run")
    caller.kill()
    check_that_the_gpus_came_back(box, pid)
    assert master.poll() is None


def test_cap_ends_with_its_caller(berth, box):
    caller, pid = start_in_foreground(berth, "cap", "2G")
    caller.terminate()
    until(lambda: not alive(pid), "the command's end")


def test_a_run_that_still_waits_leaves_the_queue_with_its_caller(berth, box):
    box.start_job("--gpus", 4)
    caller = berth.start(BERTH, "run", "--", "true")
    until(lambda: box.states() == ["running", "queued"], "the second job")
    caller.terminate()
    box.reach(2, "cancelled")


def follow_a_sweep(berth, box):
    follower = berth.start(BERTH, "sweep", "w=1,2", "--", "puppet", f"await={box.cwd}/gate{{w}}")
    assert any("has 2 trials" in line for line in follower.stderr)
    return follower


def runs_berth(pid):
    try:
        return os.readlink(f"/proc/{pid}/exe") == str(BERTH)
    except (FileNotFoundError, ProcessLookupError):
        return False  # The process has exited since it was listed.


def check_that_only_the_jobs_go_on(box):
    def followers():
        return [pid for pid in box.processes() if runs_berth(pid)]

    until(lambda: not followers(), "the follower on the other side to leave")
    box.open("gate1")
    box.open("gate2")
    box("wait", 1)
    assert box.states(1) == ["done", "done"]


def test_ctrl_c_says_how_to_come_back(berth, box):
    follower = follow_a_sweep(berth, box)
    os.killpg(follower.pid, signal.SIGINT)
    assert "berth --remote box cancel 1" in follower.stderr.read()
    assert follower.wait() == -signal.SIGINT
    check_that_only_the_jobs_go_on(box)


def test_a_dropped_connection_harms_no_job(berth, box):
    follower = follow_a_sweep(berth, box)
    os.kill(int(berth.read("../ssh.pid")), signal.SIGKILL)
    assert "connection to box dropped" in follower.stderr.read()
    assert follower.wait() == 1
    check_that_only_the_jobs_go_on(box)


def test_each_way_of_failing_has_its_own_message(berth, box):
    script(box.folder / "old/berth", "echo berth 99.0.0")
    for setup, message in (
        ("false", "set-up command failed on box"),
        ("PATH=/nowhere", "box has no berth"),
        (f"PATH={shlex.quote(str(box.folder))}/old", "incompatible version (berth 99.0.0"),
    ):
        berth("remote", "box", "--setup", setup)
        assert message in berth("ls", code=1).stderr
    box.sshd.kill()
    box.sshd.wait()
    assert "cannot reach box" in berth("ls", code=1).stderr
    assert "cannot be a host" in berth("--remote=-v", "ls", code=2).stderr


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_top_shows_the_other_machine(berth, box):
    from test_top import Screen

    box.submit("--name", "faraway", "--", *box.gate())
    screen = Screen(berth)
    screen.expect("faraway")
    screen.press("q")
    screen.expect("exit 0")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_view_forwards_its_port_and_opens_the_browser_here(berth, box, ending):
    job = box.submit("--wait", "--", "echo", "far away")
    script(berth.folder / "bin/xdg-open", 'cat "$1" >> opened')
    viewer = Viewer(berth, job)
    assert viewer.token in berth.read("opened")
    assert viewer.json(f"log?id={job}")["lines"] == ["far away"]
    assert viewer.get("/")[0] == 403
    assert not list(box.runtime.rglob("view-*"))
    (server,) = [pid for pid in box.processes() if Process(pid).name == "berth-view"]
    viewer.process.send_signal(ending)
    until(lambda: not alive(server), "the server's end")
    assert viewer.process.wait() == -ending


def test_view_says_what_is_wrong_at_either_end(berth, box):
    assert "there is no job 7" in berth("view", "--no-open", 7, code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}" in berth("view", "--port", port, code=1).stderr
    assert Viewer(berth, "--no-open", "--port", port).port == port
