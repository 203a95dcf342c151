"""Network namespaces that hold only a test's own hosts, so that an engine can reach nothing else.

host = Host(rig)
host.run(sys.executable, "scenario.py")  # as rig.run, with loopback alone
"""

import shutil
import subprocess

import pytest


def require_namespaces():
    for tool in ("unshare", "nsenter", "ip"):
        if not shutil.which(tool, path="/usr/sbin:/usr/bin:/sbin:/bin"):
            pytest.skip(f"{tool} is missing; install util-linux and iproute2")
    trial = subprocess.run(["unshare", "--net", "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"cannot make a network namespace: {trial.stderr.strip()}")


class Host:
    """A namespace with loopback up. It has no name, and so ends with the rig's processes."""

    def __init__(self, rig):
        require_namespaces()
        self.rig = rig
        holder = rig.start("unshare", "--net", "sh", "-c", "echo; exec cat", stdin=subprocess.PIPE)
        assert holder.stdout.readline(), holder.stderr.read()
        self.pid = holder.pid
        self.enter = ("nsenter", f"--net=/proc/{self.pid}/ns/net")
        self.ip("link set lo up")

    def start(self, *argv, **options):
        return self.rig.start(*self.enter, *argv, **options)

    def run(self, *argv, **options):
        return self.rig.run(*self.enter, *argv, **options)

    def ip(self, command):
        self.run("ip", *command.split(), env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
