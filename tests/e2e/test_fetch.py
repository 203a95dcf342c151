"""berth fetch, for jobs of this machine and through a real sshd."""

import json
import os
import shutil
import signal
import tarfile
from pathlib import Path

import pytest
from folders import AWKWARD, contents, names
from rig import BERTH, MIB, Rig, install_copy, until
from test_remote import SSHD, box, key, script  # noqa: F401

needs_sshd = pytest.mark.skipif(not SSHD, reason="openssh-server is not installed")


def leave(rig, commands="echo one > $BERTH_JOB_DIR/model"):
    """Run a job, and return its folder."""
    job = rig.submit("--wait", "--gpus", 0, "--", "sh", "-ec", commands)
    return Path(rig.show(job)["folder"])


def wrap_tar(rig, packing):
    """Put a tar on the PATH whose packing is this shell command, in which `tar` is the real one."""
    real = shutil.which("tar")
    folder = Path(rig.env["HOME"]) / "wrappers"
    script(
        folder / "tar",
        f'tar() {{ {real} "$@"; }}\ntest "$1" = --create || exec {real} "$@"\n{packing}',
    )
    return {"PATH": f"{folder}:{rig.env['PATH']}"}


def test_every_kind_of_entry_arrives_as_it_was(berth):
    folder = leave(berth, AWKWARD)
    done = berth("fetch", 1, env={"TAR_OPTIONS": "--dereference", "LC_ALL": "C.UTF-8"})
    assert (done.stdout, done.stderr) == ("berth-1\n", "")
    assert len(contents(folder)) == 19
    assert contents(berth.cwd / "berth-1") == contents(folder)
    assert berth.json("fetch", 1, "./-a/b\udcff") == {
        "folder": "./-a/b\udcff",
        "jobs": ["1"],
        "notices": [],
    }
    assert contents(berth.cwd / "-a/b\udcff") == contents(folder)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_permissions_bind_an_ordinary_user(berth):
    (berth.runtime / "user").mkdir()
    user = Rig(berth.runtime / "user")
    berth.runtime.chmod(0o755)
    try:
        user.become(61234, install_copy(berth.runtime / "prefix"))
        folder = leave(user, AWKWARD)
        for _ in range(2):
            assert user("fetch", 1).stderr == ""
            assert contents(user.cwd / "berth-1") == contents(folder)
        (folder / "id").chmod(0)
        assert "./id: Cannot open: Permission denied" in user("fetch", 1, "new", code=1).stderr
        assert names(user.cwd) == ["berth-1"]
    finally:
        user.close()


def test_a_second_fetch_refreshes_and_keeps_what_the_user_did(berth):
    folder = leave(berth, "cd $BERTH_JOB_DIR; for f in model config old kind; do echo 1 > $f; done")
    copy, outside = berth.cwd / "berth-1", berth.cwd / "outside"
    outside.mkdir()
    berth("fetch", 1)
    (copy / "config").write_text("mine")
    (copy / "notes").write_text("my notes")
    (copy / "plots").symlink_to(outside)
    (folder / "model").write_text("newer")
    for name in ("old", "kind"):
        (folder / name).unlink()
    for name in ("plots", "kind"):
        (folder / name).mkdir()
        (folder / name / "file").write_text("the job's")

    notices = berth("fetch", 1).stderr.splitlines()
    assert sorted(notices) == [
        f"berth: berth-1/{name} was changed or added here, so it is kept as {name}.~1~"
        for name in ("config", "plots")
    ]
    assert contents(folder).items() <= contents(copy).items()
    kept = [(copy / name).read_text() for name in ("config.~1~", "notes", "old")]
    assert kept == ["mine", "my notes", "1\n"]
    assert names(outside) == []

    (folder / "notes").write_text("the job's notes")
    assert "kept as notes.~1~" in berth("fetch", 1).stderr
    assert berth("fetch", 1).stderr == ""


def test_a_folder_with_other_files_is_refused(berth):
    leave(berth)
    leave(berth)
    (berth.cwd / "model").write_text("mine")
    berth("fetch", 1, "first")
    before = contents(berth.cwd)
    assert ". holds other files" in berth("fetch", 1, ".", code=2).stderr
    assert "first holds the copy of another job" in berth("fetch", 2, "first", code=2).stderr
    assert "model is a file" in berth("fetch", 1, "model", code=2).stderr
    assert "name is empty" in berth("fetch", 1, "", code=2).stderr
    assert contents(berth.cwd) == before


def test_a_batch_has_a_folder_for_each_started_job(berth):
    job = "echo {n} > $BERTH_JOB_DIR/n; test {n} != 3 || exec puppet await=gate"
    berth.sweep("--hold", "--max-parallel", 1, "n=1,2,3,4", "--", "sh", "-c", job)
    assert "no job of 1 has started" in berth("fetch", 1, code=2).stderr
    assert "job 1.2 has not started" in berth("fetch", "1.2", code=2).stderr
    assert names(berth.cwd) == []
    berth("release", 1)
    berth.read(Path(berth.reach("1.3", "running")["folder"]) / "n")

    done = berth("fetch", 1)
    assert done.stderr == "berth: left out 1 job that had not started\n"
    copies = {name: berth.read(f"berth-1/{name}/n") for name in names(berth.cwd / "berth-1")}
    assert copies == {"1.1": "1", "1.2": "2", "1.3": "3"}
    berth("fetch", "1.3", "berth-1/1.3")

    first = berth.show("1.1")
    shutil.rmtree(first["folder"])
    gone = f"the folder of job 1.1 is gone: {first['host']} no longer has {first['folder']}\n"
    assert berth("fetch", "1.1", code=1).stderr == f"berth: {gone}"
    assert f"fetched 2 of 3 folders into rest; {gone}" in berth("fetch", 1, "rest", code=1).stderr
    assert names(berth.cwd) == ["berth-1", "rest"]
    assert names(berth.cwd / "rest") == ["1.2", "1.3"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_fetch_leaves_the_last_copy(berth, how):
    folder = leave(berth)
    berth("fetch", 1)
    before = contents(berth.cwd / "berth-1")
    (folder / "model").write_bytes(os.urandom(4 * MIB))
    env = wrap_tar(berth, 'tar "$@" | head -c 1000000; read _ <&4')
    fetch = berth.start(BERTH, "fetch", 1, env=env)
    until((berth.cwd / "berth-1/.berth-partial/model").exists, "half of the file")
    fetch.send_signal(how)
    until(lambda: contents(berth.cwd / "berth-1") == before, "the half to be deleted")
    berth("fetch", 1)
    assert contents(berth.cwd / "berth-1") == contents(folder)


def test_no_member_of_an_archive_leads_outside(berth):
    leave(berth)
    outside = berth.cwd / "outside"
    outside.mkdir()
    for names_and_links in (
        {"../../outside/file": None},
        {f"{outside}/file": None},
        {"door": str(outside), "door/file": None},
        {"door": "../../outside", "door/file": None},
    ):
        with tarfile.open(berth.folder / "odd.tar", "w") as archive:
            for name, link in names_and_links.items():
                member = tarfile.TarInfo(name)
                if link:
                    member.type, member.linkname = tarfile.SYMTYPE, link
                archive.addfile(member)
        env = wrap_tar(berth, f"cat {berth.folder}/odd.tar")
        done = berth("fetch", 1, env=env, code=None)
        assert (done.returncode == 0) == (len(names_and_links) == 1 and name.startswith("/"))
        assert names(outside) == []


def test_trouble_with_tar_is_reported(berth):
    folder = leave(berth, "head -c 4000000 /dev/urandom > $BERTH_JOB_DIR/model")
    cut = wrap_tar(berth, 'tar "$@" | head -c 1000000')
    assert "tar: Unexpected EOF in archive" in berth("fetch", 1, env=cut, code=1).stderr
    full = berth.run("sh", "-c", "ulimit -f 100; exec berth fetch 1", code=1)
    assert "cannot unpack into berth-1" in full.stderr
    for tool in ("mkdir", "find", "rm"):
        (berth.folder / tool).symlink_to(shutil.which(tool))
    assert "install GNU tar" in berth("fetch", 1, env={"PATH": berth.folder}, code=1).stderr
    assert names(berth.cwd) == []

    # The pipe holds far less than the file, so tar is still reading it at the change.
    growing = wrap_tar(
        berth,
        f"mkfifo {berth.folder}/pipe\n{{ head -c 20480; echo >> {folder}/model; cat; }} "
        f'< {berth.folder}/pipe &\ntar "$@" > {berth.folder}/pipe; code=$?; wait; exit $code',
    )
    warning = berth("fetch", 1, env=growing).stderr
    assert "may be incomplete" in warning and "./model: file changed as we read it" in warning


@needs_sshd
def test_a_remote_folder_arrives_where_the_user_types(berth, box):  # noqa: F811
    box("sweep", "n=1,2", "--", "sh", "-ec", AWKWARD)
    assert berth("fetch", 1).stdout == "berth-1\n"
    assert json.loads(berth("fetch", "--json", "1.2", "best").stdout)["jobs"] == ["1.2"]
    for job, copy in (("1.1", "berth-1/1.1"), ("1.2", "berth-1/1.2"), ("1.2", "best")):
        assert contents(berth.cwd / copy) == contents(box.show(job)["folder"])
    assert not list(box.folder.rglob(".berth-fetch"))

    refused = berth("fetch", "1.1", "best", code=2).stderr
    assert refused.startswith("berth: best holds the copy of another job")
    assert berth("fetch", 9, code=2).stderr == box("fetch", 9, code=2).stderr
    shutil.rmtree(box.show("1.1")["folder"])
    assert "the folder of job 1.1 is gone" in berth("fetch", "1.1", code=1).stderr
    assert names(berth.cwd) == ["berth-1", "best"]


@needs_sshd
def test_a_remote_file_streams_and_a_dropped_connection_leaves_none_of_it(berth, box):  # noqa: F811
    leave(box, "head -c 4000000 /dev/urandom > $BERTH_JOB_DIR/model")
    env = wrap_tar(box, 'tar "$@" | head -c 1000000; read _ <&4')
    berth("remote", "box", "--setup", f"PATH={env['PATH']}")
    fetch = berth.start(BERTH, "fetch", 1)
    until((berth.cwd / "berth-1/.berth-partial/model").exists, "half of the file")
    os.kill(int(berth.read("../ssh.pid")), signal.SIGKILL)
    assert "the connection to box dropped" in fetch.communicate()[1]
    assert (fetch.returncode, names(berth.cwd)) == (1, [])
