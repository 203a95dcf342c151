"""Two people on one machine, each with a daemon of their own."""

import contextlib
import os
import pwd
import signal
import socket
import stat
import tempfile
from pathlib import Path

import pytest
from rig import GIB, Rig, alive, install_copy, until

# Accounts that every Debian and Ubuntu machine has.
USERS = ["daemon", "nobody"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


@pytest.fixture
def pair():
    """Two berths on one simulated GPU: of two real users if we are root, or else both our own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as top, contextlib.ExitStack() as stack:
        top = Path(top)
        top.chmod(0o755)
        prefix = install_copy(top / "prefix")
        rigs = []
        for name in USERS:
            (top / name).mkdir()
            rig = Rig(top / name, "24G")
            stack.callback(rig.close)
            rig.sim = top / "sim"
            rig.simulate("24G")
            rig.user = name if os.geteuid() == 0 else pwd.getpwuid(os.geteuid()).pw_name
            rigs.append(rig.become(pwd.getpwnam(name).pw_uid, prefix) if os.geteuid() == 0 else rig)
        (top / "sim").mkdir()
        (top / "sim").chmod(0o777)
        rigs[0]("cap", "1G", "puppet", "info")
        for path in (top / "sim").iterdir():
            path.chmod(0o666)
        yield rigs


def test_a_promise_is_honoured_before_any_memory_is_taken(pair):
    one, two = pair
    one.reach(one.submit("--gpu-mem", "16G", "--", *one.gate()), "running")
    whole = two.submit("--", "true")
    assert f"is promised to {one.user}'s job 1 (16 GiB)" in two.why(whole)
    assert f"{one.user}'s job 1 16 GiB" in two("gpus").stdout
    two("cancel", whole)
    two("run", "--gpu-mem", "7G", "--", "puppet", "alloc=6G")
    large = two.submit("--gpu-mem", "8G", "--", "true")
    assert "promised" in two.why(large)
    one.open()
    two("wait", large)


def test_memory_taken_under_a_promise_is_not_counted_twice(pair):
    one, two = pair
    one.submit("--gpu-mem", "12G", "--", "puppet", "alloc=11G", "touch=up", "await=gate")
    until((one.cwd / "up").exists)
    assert two.json("gpus")[0]["memory_free"] == 11.5 * GIB


def test_an_auto_lease_is_published_as_it_changes(pair):
    one, two = pair
    steps = ["alloc=2G", "await=more", "alloc=10G", "touch=grown", "await=gate"]
    one.submit("--gpu-mem", "auto", "--", "puppet", *steps)
    until(lambda: 20 * GIB < two.json("gpus")[0]["memory_free"] < 22 * GIB)
    one.open("more")
    until((one.cwd / "grown").exists)
    assert 12 * GIB < two.json("gpus")[0]["claims"][0]["memory"] < 13 * GIB


def test_a_claim_outlives_its_daemon_and_ends_with_its_job(pair):
    one, two = pair
    one.submit("--", "puppet", "touch=up", "await=gate")
    until((one.cwd / "up").exists)
    one("daemon", "stop")
    job = two.submit("--", "true")
    assert "(all of it)" in two.why(job)
    one.open()
    two("wait", job)
    one("daemon", "status", code=1)


def test_submitting_at_the_same_instant_never_doubles_up_and_neither_starves(pair):
    board = pair[0].sim
    script = f"mkdir {board}/taken && echo $0 >>{board}/order && sleep 0.01 && rmdir {board}/taken"
    (board / "order").touch()
    (board / "order").chmod(0o666)
    for rig in pair:
        rig("gpus")
    for _ in range(25):
        racers = [rig.start(rig.program, "run", "--", "sh", "-c", script, "race") for rig in pair]
        assert [racer.wait() for racer in racers] == [0, 0]

    one, two = pair
    (board / "order").write_text("")
    endless = one.sweep("n=range:1:1000000", "--", "sh", "-c", script, "one")
    until((board / "order").read_text)
    two("sweep", "n=range:1:8", "--", "sh", "-c", script, "two")
    assert one.show(endless)["counts"]["failed"] == 0
    assert "two one two" in " ".join((board / "order").read_text().split())


def test_a_daemon_that_is_stopped_loses_its_turn(pair):
    one, two = pair
    one.reach(one.submit("--", *one.gate()), "running")
    assert "promised" in two.why(two.submit("--", "true"))
    os.kill(two.daemon_pid(), signal.SIGSTOP)
    job = one.submit("--", "true")
    one.open()
    one("wait", job)


def test_claims_that_are_rubbish_harm_nothing(berth):
    berth.simulate("24G").reach(berth.submit("--gpu-mem", "1G", "--", *berth.gate()), "running")
    names = until(lambda: claims_of(berth))
    machine, _, gpu = names[0].split("/")[1:4]
    odd = [
        f"{machine}/1/{gpu}/73/{'f' * 11}/1/0/1/",
        f"{machine}/2/{gpu}/73/1/{'f' * 16}/{'f' * 8}/{'f' * 7}/",
        f"{machine}/3/{gpu}/71/{'f' * 11}/{'f' * 16}/0/0/",
        f"{machine}/4/{gpu}/0/0/0/0/0/",
        f"{machine}/5/{gpu}/73/1/1/0/{berth.daemon_pid():x}/\x1b[2J\n",
        "../../../%s%n",
    ]
    with contextlib.ExitStack() as stack:
        for name in odd:
            stack.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0berth1/{name}")
        daemon = berth.daemon_pid()
        assert len(berth.json("gpus")[0]["claims"]) == 2
        assert "\x1b" not in berth("gpus").stdout
        berth("run", "--gpu-mem", "8G", "--", "puppet", "alloc=7G")
        assert alive(daemon)


def claims_of(berth):
    """The names of the claims that this rig's processes hold."""
    inodes = set()
    for pid in berth.processes():
        for fd in Path(f"/proc/{pid}/fd").glob("*"):
            with contextlib.suppress(OSError):
                inodes.add(os.readlink(fd))
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    return [row[-1] for row in rows if "@berth1/" in row[-1] and f"socket:[{row[-2]}]" in inodes]


@needs_root
def test_another_user_can_read_nothing_and_reach_nothing(pair):
    one, two = pair
    one.submit("--wait", "--", "echo", "secret", env={"TOKEN": "secret"})
    one.submit("--", *one.gate())
    one.runtime.chmod(0o755)
    found = two.run("grep", "-rsl", "secret", one.folder, one.runtime, code=None)
    assert found.stdout == ""

    # Even with every mode opened, the daemon asks the kernel who is calling.
    (address,) = one.runtime.glob("*/socket")
    address.parent.chmod(0o755)
    address.chmod(0o777)
    with socket.socket(socket.AF_UNIX) as ours:
        ours.connect(str(address))
        with contextlib.suppress(ConnectionError):
            ours.sendall(b'{"op": "stop"}\n')
            assert ours.recv(100) == b""
    assert "chmod 700" in one("ls", code=1).stderr
    address.parent.chmod(0o700)
    assert one.states() == ["done", "running"]


@needs_root
def test_a_planted_folder_is_refused(pair):
    one, two = pair
    one("daemon", "start")
    one("daemon", "stop")
    (runtime,) = (path.parent for path in one.runtime.glob("*/socket"))
    for planted in (runtime, one.store.parent):
        before = planted.stat()
        os.chown(planted, two.folder.stat().st_uid, -1)
        assert "not a folder of your own" in one("ls", code=1).stderr
        os.chown(planted, before.st_uid, -1)
        assert stat.S_IMODE(before.st_mode) == 0o700
    (one.folder / "state").chmod(0o777)
    assert "other users could change" in one("ls", code=1).stderr
