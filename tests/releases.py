"""The releases that today's berth must be able to take over from, built from git."""

import fcntl
import os
import shutil
import subprocess

import pytest
from rig import BUILD, REPO

# Add a line for each release: its version and its commit.
RELEASES = {
    "0.1.0": "e706125770edaf0fed79957e2f3b72b04a9325bf",
}


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, **options)
    assert done.returncode == 0, f"{argv}:\n{(done.stdout + done.stderr).decode(errors='replace')}"
    return done.stdout


def has_commit(commit):
    query = ["git", "-C", REPO, "cat-file", "-e", f"{commit}^{{commit}}"]
    return shutil.which("git") and subprocess.run(query, capture_output=True).returncode == 0


def build(commit, folder):
    """Install the commit as `folder`/prefix, which appears only when it is complete."""
    work = folder / "work"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    run("tar", "-x", "-C", work, input=run("git", "-C", REPO, "archive", commit))
    run("cmake", "-S", work, "-B", work / "build", "-G", "Ninja")
    run("cmake", "--build", work / "build", "-j", str(len(os.sched_getaffinity(0))))
    run("cmake", "--install", work / "build", "--prefix", work / "prefix")
    shutil.move(work / "python", work / "prefix")
    (work / "prefix").rename(folder / "prefix")
    shutil.rmtree(work)


def installed(version):
    """Return the prefix of a release, which is built once and kept under the build folder."""
    commit = RELEASES[version]
    folder = BUILD / "releases" / commit
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "prefix").exists():
            if not has_commit(commit):
                pytest.skip(f"this copy of the source lacks commit {commit} (release {version})")
            build(commit, folder)
    return folder / "prefix"
