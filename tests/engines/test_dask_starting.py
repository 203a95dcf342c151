"""The ways of starting a lab that the manual shows: by hand with TLS, by SSH, and under Slurm."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys

import pytest
from dask_rig import MARKS
from lab import SSHD
from rig import REPO, until
from slurm import Slurm

pytestmark = MARKS

MANUAL = (REPO / "docs/guides/machines.md").read_text()

# This follows a cluster's definition. The cluster lasts until standard input ends.
THEN_WAIT = "print(cluster.scheduler_address, flush=True); import sys; sys.stdin.read()"


def needs(module):
    reason = f"{module} is missing; install tests/engines/requirements-dask.txt"
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=reason)


def example(text):
    """Return the manual's block of code that has this text."""
    (block,) = (it for it in re.findall(r"```\w+\n(.*?)```", MANUAL, re.S) if text in it)
    return block


def make_key(lab):
    """Make the key as the manual says, and copy it to each host's working folder."""
    lab.head.run("sh", "-ec", example("openssl").partition("\nscp")[0])
    for host in lab.hosts:
        for name in ("lab.pem", "lab.key") if host is not lab.head else ():
            shutil.copy(lab.head.cwd / name, host.cwd)


def test_the_three_commands_with_tls(lab):
    head, gpu1 = lab.head, lab.add_host("gpu1")
    make_key(lab)
    (head.cwd / "train.py").write_text("import sys; print('loss:', sys.argv[1].partition('=')[2])")
    text = example("dask scheduler").replace("\\\n", "").replace("//head:", f"//{lab.switch.ip}:")
    scheduler, worker, sweep = (
        f"TLS='{re.search('TLS=.(.*).', text)[1]}'; exec {line}"
        for line in text.splitlines()
        if line.startswith(("dask", "berth"))
    )
    lab.switch.start("sh", "-c", scheduler, stderr=subprocess.DEVNULL)
    gpu1.worker = gpu1.start("sh", "-c", worker)
    gpu1.await_joining()
    assert "not encrypted" not in head.run("sh", "-c", sweep).stderr
    assert [job["host"] for job in head.jobs()] == ["gpu1"] * 4
    assert {job["metrics"]["loss"] for job in head.jobs()} == {0.1, 0.01}

    # A key that the scheduler does not know opens nothing, and neither does plain TCP.
    stranger = lab.add_host("stranger")
    stranger.run("sh", "-ec", example("openssl").partition("\nscp")[0])
    brief = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    (stranger.cwd / "train.py").touch()
    assert "--tls-ca-file" in stranger.run("sh", "-c", sweep, env=brief, code=2).stderr
    plain = "submit", "--dask", lab.address, "--", "true"
    assert "tls://" in stranger(*plain, env=brief, code=2).stderr
    assert len(gpu1.jobs()) == 4


@needs("asyncssh")
@pytest.mark.skipif(not SSHD, reason="openssh-server is not installed")
def test_ssh_cluster(lab):
    head, machines = lab.head, [lab.add_host("gpu1"), lab.add_host("gpu2")]
    make_key(lab)
    key = head.folder / "key"
    head.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    script = example("SSHCluster(").replace("/home/me/", f"{head.cwd}/")
    for host in head, *machines:
        host.start_sshd(key)
        script = script.replace(f'"{host.name}"', f'"{host.ip}"')
    head.admin("ip route add default dev eth0")  # Dask finds its own address by the default route.
    options = f"connect_options={{'known_hosts': None, 'client_keys': ['{key}']}},\n"
    script = script.replace("    worker_class=", f"    {options}    worker_class=")
    cluster = head.start(sys.executable, "-c", script + THEN_WAIT, stdin=subprocess.PIPE)
    address = cluster.stdout.readline().strip()
    assert address.startswith("tls://"), cluster.stderr.read()

    tls = "--tls-ca-file=lab.pem", "--tls-cert=lab.pem", "--tls-key=lab.key"
    batch = head.sweep("--dask", address, *tls, "n=1,2", "--", *head.gate(), "say={n}")
    until(lambda: head.states(batch) == ["running"] * 2, "a trial on each machine")
    head.open()
    head("wait", batch)
    assert sorted(job["host"] for job in head.jobs(batch)) == ["gpu1", "gpu2"]


@needs("dask_jobqueue")
def test_dask_jobqueue(berth):
    slurm = Slurm(berth)
    try:
        berth.env |= {"PYTHONPATH": f"{REPO}/python", "TMPDIR": str(berth.folder)}
        script = example("SLURMCluster(").replace("cores=8", "cores=1").replace("64GB", "1GB")
        local = "scheduler_options={'host': '127.0.0.1', 'dashboard_address': None},"
        script = script.replace("SLURMCluster(\n", f"SLURMCluster(\n    {local}\n")
        script = script.replace("jobs=4", "jobs=2")
        cluster = slurm.start(sys.executable, "-c", script + THEN_WAIT, stdin=subprocess.PIPE)
        address = cluster.stdout.readline().strip()
        assert address, cluster.stderr.read()

        trial = "echo $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES > began-{n}; exec puppet await=gate"
        sweep = "sweep", "--dask", address, "--detach", "n=1,2,3,4", "--", "sh", "-c", trial
        slurm("berth", *sweep, env={"BERTH_MACHINE_TIMEOUT": "3s"})
        places = [berth.read(f"began-{n}").split() for n in (1, 2, 3, 4)]
        assert sorted(gpu for _, gpu in places) == ["0", "1", "2", "3"]

        # The trials of an allocation that ends go to the other one.
        ended, other = {job for job, _ in places}
        slurm("scancel", ended)
        slurm.finish(ended)
        until(lambda: "2 running, 2 queued" in slurm("berth", "ls").stdout, "their return")
        berth.open()
        jobs = json.loads(slurm("berth", "wait", "--json", 1).stdout)
        assert sorted(job["attempts"] for job in jobs) == [1, 1, 2, 2]
        assert {berth.read(f"began-{n}").split()[0] for n in (1, 2, 3, 4)} == {other}
    finally:
        slurm.close()
