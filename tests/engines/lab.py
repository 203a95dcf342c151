"""Several hosts with a Dask scheduler between them, for the tests and the benchmark of --dask.

Each host has its own network namespace, host name and state folder, and they meet on one bridge.

lab = Lab(folder)
gpu1 = lab.add("gpu1")
lab.head("sweep", "--dask", lab.address, ...)
"""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from isolation import require_namespaces
from rig import PATIENCE, REPO, Rig, alive, until

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")
ADMIN = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
# An idle Dask spends most of its time on watching itself, which slows the tests beside it.
IDLE_QUIETLY = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "OPENBLAS_NUM_THREADS": "1",
}


def command_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except OSError:
        return []


class LabHost(Rig):
    """A rig whose every command runs on one host."""

    def __init__(self, folder, number, simulate):
        folder.mkdir()
        super().__init__(folder, simulate)
        self.name, self.ip = folder.name, f"10.77.0.{number}"
        self.env |= {"PYTHONPATH": f"{REPO}/python", "TMPDIR": str(folder), "HOST": self.name}
        self.enter = ()
        self.worker = None
        script = f"hostname {self.name}; echo; exec cat"
        holder = self.start(
            "unshare", "--net", "--uts", "--mount", "sh", "-c", script, stdin=subprocess.PIPE
        )
        assert holder.stdout.readline(), holder.stderr.read()
        self.pid = holder.pid
        self.enter = ("nsenter", f"--target={self.pid}", "--net", "--uts", "--mount")
        self.admin("ip link set lo up")

    def start(self, *argv, cwd=None, **options):
        enter = (*self.enter, f"--wdns={cwd or self.cwd}") if self.enter else ()
        return super().start(*enter, *argv, **options)

    def admin(self, command):
        self.run("sh", "-ec", command, env=ADMIN)

    def hide(self, path):
        """Put an empty folder in the place of one that other hosts have."""
        self.admin(f"mount -t tmpfs none {path}")

    def cut_off(self):
        """Cut the link without closing either side's connections."""
        self.admin("ip link set eth0 down")

    def reconnect(self):
        self.admin("ip link set eth0 up")

    def offer(self, *words, **options):
        """Start `berth worker`, without waiting for it to join."""
        self.worker = self.start("berth", "worker", *words, **options)

    def await_joining(self, workers=1):
        while workers:
            line = self.worker.stderr.readline()
            assert line, "the worker ended before it had joined"
            workers -= line.startswith("berth: worker at")

    def start_sshd(self, key):
        """A session gets the variables that a login's profile would set."""
        Path("/run/sshd").mkdir(exist_ok=True)
        (self.folder / "sshd_config").write_text(f"""
            ListenAddress {self.ip}
            HostKey {key}
            AuthorizedKeysFile {key}.pub
            StrictModes no
            PidFile none
            SetEnv {" ".join(f'"{name}={value}"' for name, value in self.env.items())}
        """)
        sshd = self.start(SSHD, "-D", "-e", "-f", self.folder / "sshd_config")
        assert "listening" in sshd.stderr.readline()

    def relays(self):
        return [pid for pid in self.processes() if b"_relay" in command_of(pid)]


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    until(lambda: not alive(pid), "the process's death")


class Lab:
    """The head has no GPU, and the scheduler has a host of its own."""

    def __init__(self, folder, env=None):
        require_namespaces()
        self.folder, self.env, self.hosts = folder, env or {}, []
        self.switch = self._new_host("switch", None)
        self.switch.admin(
            f"ip link add bridge0 type bridge; ip address add {self.switch.ip}/24 dev bridge0;"
            "ip link set bridge0 up"
        )
        self.head = self.add_host("head", None)
        self.address = f"tcp://{self.switch.ip}:8786"
        self.scheduler = None

    def _new_host(self, name, simulate):
        host = LabHost(self.folder / name, len(self.hosts) + 1, simulate)
        host.env |= self.env
        self.hosts.append(host)
        return host

    def add_host(self, name, simulate="1x24G"):
        host, port = self._new_host(name, simulate), f"port{len(self.hosts)}"
        self.switch.admin(
            f"ip link add {port} type veth peer name eth0 netns {host.pid};"
            f"ip link set {port} master bridge0 up"
        )
        host.admin(f"ip address add {host.ip}/24 dev eth0; ip link set eth0 up")
        return host

    def start_scheduler(self, *flags, **options):
        self.scheduler = self.switch.start(
            *("dask", "scheduler", "--host", self.switch.ip, "--no-dashboard", *flags),
            stderr=subprocess.DEVNULL,
            **options,
        )

    def stop_scheduler(self):
        self.scheduler.kill()
        self.scheduler.wait(PATIENCE)

    def offer(self, *hosts, flags=()):
        """Offer hosts for sweeps, and wait until they have joined."""
        for host in hosts:
            host.offer("--sweeps", self.address, *flags)
        for host in hosts:
            host.await_joining()

    def add(self, *names, simulate="1x24G"):
        """Add machines that are offered for sweeps, and start the scheduler if there is none."""
        if not self.scheduler:
            self.start_scheduler()
        hosts = [self.add_host(name, simulate) for name in names]
        self.offer(*hosts)
        return hosts

    def sweep(self, *words, **options):
        return self.head.sweep("--dask", self.address, *words, **options)

    def close(self):
        for host in reversed(self.hosts):
            host.close()
