"""A real Slurm of one node, with four GPUs, in a network namespace of its own."""

import os
import secrets
import shutil
import stat
import subprocess
import sys

import pytest
from isolation import Host
from rig import until

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# Slurm binds to what the host's name resolves to.
AS_LOCALHOST = ("unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-")

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
MailProg=/bin/true
FirstJobId={first_job}
ProctrackType=proctrack/linuxproc
TaskPlugin={task_plugin}
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
DefMemPerCPU=512
MpiDefault=none
ReturnToService=2
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 {hardware} Gres=gpu:4
PartitionName=p Nodes=n1 Default=YES State=UP
"""

# Slurm signals all that descends from this. So it reaches what it would by cgroup, daemon included.
SUBREAPER = """\
import ctypes, os, sys
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
os.execvp(sys.argv[1], sys.argv[1:])
"""
AS_BY_CGROUP = f"{sys.executable} subreaper.py"


def find(program):
    path = shutil.which(program, path=SYSTEM_PATH)
    return path or pytest.skip(
        f"{program} is missing; install slurmctld, slurmd, slurm-client and munge"
    )


class Slurm:
    def __init__(self, rig, task_plugin="task/affinity"):
        munged, slurmctld, slurmd, _ = map(find, ("munged", "slurmctld", "slurmd", "sbatch"))
        if os.geteuid() != 0:
            pytest.skip("slurmd needs root")
        self.rig, self.host = rig, Host(rig)
        self.folder = folder = rig.runtime / "slurm"
        self.configure(slurmd, task_plugin)
        (rig.cwd / "subreaper.py").write_text(SUBREAPER)
        # getaddrinfo() finds no IPv4 address at all while 127.0.0.1 is the only one.
        self.host.ip("address add 127.0.0.2/8 dev lo")

        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        self.start(munged, "-F", "-f", f"--socket={folder}/munge.socket", *files, **quiet)
        until((folder / "munge.socket").exists, "munged")
        self.start(slurmctld, "-D", "-c", **quiet)
        until(lambda: "is UP" in self("scontrol", "ping", code=None).stdout, "slurmctld")
        self.start(slurmd, "-D", "-N", "n1", **quiet)
        until(lambda: self("sinfo", "-h", "-o", "%t").stdout == "idle\n", "the node")

    def configure(self, slurmd, task_plugin):
        folder = self.folder
        folder.mkdir()
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        (folder / "munge.key").chmod(0o600)
        for gpu in range(4):
            os.mknod(folder / f"nvidia{gpu}", stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/nvidia[0-3]\n")
        hardware = self.rig.run(slurmd, "-C").stdout.splitlines()[0].split(maxsplit=1)[1]
        # berth knows a job by its id, which must not be one of another test's on this machine.
        first_job = 1000 + 10 * os.getpid()
        text = CONFIGURATION.format(
            folder=folder, hardware=hardware, first_job=first_job, task_plugin=task_plugin
        )
        (folder / "slurm.conf").write_text(text)
        self.rig.env["SLURM_CONF"] = str(folder / "slurm.conf")

    def start(self, *argv, **options):
        return self.host.start(*AS_LOCALHOST, *argv, **options)

    def __call__(self, *argv, **options):
        return self.host.run(*AS_LOCALHOST, *argv, **options)

    def sbatch(self, script, *options):
        """Queue a bash script, and return the job's id."""
        done = self("sbatch", "--parsable", *options, stdin=f"#!/bin/bash\n{script}\n")
        return done.stdout.strip()

    def queue(self, *options):
        return self("squeue", "-h", "-o", "%i", *options).stdout.split()

    def finish(self, job):
        """Wait for a job to leave the node, and return its last state."""
        until(lambda: job not in self.queue(), f"the end of Slurm job {job}")
        return self("squeue", "-h", "-t", "all", "-o", "%T", "-j", job).stdout.strip()

    def output(self, job):
        return (self.rig.cwd / f"slurm-{job}.out").read_text()

    def close(self):
        """A slurmstepd does not end with slurmd, so its job has to end first."""
        self("scancel", "--partition=p")
        until(lambda: not self.queue(), "an empty queue")
