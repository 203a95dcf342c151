"""berth fetch, for jobs that ran on a Dask cluster's machines."""

import contextlib
import os
import shlex
import shutil
from pathlib import Path

import pytest
from dask_rig import MARKS
from folders import AWKWARD, contents, names
from lab import SSHD, kill
from rig import MIB, Process, until

pytestmark = MARKS


def add_laptop(lab):
    """Return a host that reaches the head through ssh, and shares no files with it."""
    head, laptop, key = lab.head, lab.add_host("laptop", None), lab.folder / "key"
    head.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    head.start_sshd(key)
    (laptop.folder / "known_hosts").write_text(f"{head.ip} {Path(f'{key}.pub').read_text()}")
    options = ["-F", "none", "-i", key, "-o", f"UserKnownHostsFile={laptop.folder}/known_hosts"]
    ssh = laptop.folder / "ssh"
    ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} {shlex.join(map(str, options))} "$@"\n')
    ssh.chmod(0o755)
    laptop.env |= {"PATH": f"{laptop.folder}:{laptop.env['PATH']}", "BERTH_REMOTE": head.ip}
    laptop.hide(head.folder)
    return laptop


def packers(host):
    """Return the tar processes that work in a host's folders."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_there = (entry / "cwd").readlink().is_relative_to(host.folder)
            if is_there and Process(entry.name).name == "tar":
                found.append(entry.name)
    return found


@pytest.mark.skipif(not SSHD, reason="openssh-server is not installed")
def test_folders_come_from_their_machines(lab):
    head, machines = lab.head, lab.add("gpu1", "gpu2")
    laptop = add_laptop(lab)
    for machine in machines:
        head.hide(machine.folder)
        laptop.hide(machine.folder)
    wait = f"puppet await={lab.folder}/gate"
    lab.sweep("n=1,2", "--", "sh", "-ec", AWKWARD + wait)
    for job in ("1.1", "1.2"):
        head.reach(job, "running")
    (lab.folder / "gate").touch()
    head("wait", 1)
    jobs = {job["host"]: job for job in head.jobs(1)}
    assert sorted(jobs) == ["gpu1", "gpu2"]

    for host in (head, laptop):
        assert host("fetch", 1).stdout == "berth-1\n"
        for job in jobs.values():
            assert contents(host.cwd / "berth-1" / job["id"]) == contents(job["folder"])

    first, second = jobs["gpu1"], jobs["gpu2"]
    shutil.rmtree(first["folder"])
    kill(machines[1].worker.pid)
    errors = head("fetch", 1, "again", code=1).stderr
    assert f"job {first['id']} is gone: gpu1 no longer has {first['folder']}" in errors
    assert f"from {second['folder']} on gpu2: gpu2 is not in the cluster now" in errors
    assert names(head.cwd / "again") == []

    head("daemon", "stop")  # The next one cannot take gpu2 to be present still.
    head("retry", second["id"])
    moved = head.finish(second["id"])
    notice = f"attempt 1 of job {second['id']} stay in {second['folder']} on gpu2"
    assert notice in head("fetch", moved["id"], "moved").stderr
    assert contents(head.cwd / "moved") == contents(moved["folder"])

    lab.stop_scheduler()
    error = head("fetch", moved["id"], code=1).stderr
    assert f"{moved['folder']} on gpu1: cannot reach a Dask scheduler at {lab.address}" in error
    head.admin(f"umount {machines[0].folder}")  # Shared storage needs no cluster.
    head("fetch", moved["id"], "shared")
    assert contents(head.cwd / "shared") == contents(moved["folder"])


def test_a_fetch_that_loses_either_end_leaves_nothing(lab):
    head, (gpu1,) = lab.head, lab.add("gpu1")
    head.hide(gpu1.folder)
    lab.sweep("n=1", "--", "true")
    head("wait", 1)
    job = head.show("1.1")
    (Path(job["folder"]) / "model").write_bytes(os.urandom(MIB) * 200)

    def start_fetch():
        fetch = head.start("berth", "fetch", "1.1")
        until((head.cwd / "berth-1.1/.berth-partial/model").exists, "a part of the file")
        assert packers(gpu1)
        return fetch

    start_fetch().kill()
    until(lambda: not names(head.cwd / "berth-1.1"), "the part to be deleted")
    until(lambda: not packers(gpu1), "the machine to stop packing")

    fetch = start_fetch()
    gpu1.kill_everything()
    assert f"from {job['folder']} on gpu1: lost gpu1" in fetch.communicate()[1]
    assert (fetch.returncode, names(head.cwd / "berth-1.1")) == (1, [])
