"""What a job inherits, and what berth adds."""

import json
import os
import stat
import subprocess
import sys
import venv

import pytest
from rig import BERTH

DUMP = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]


def environment(berth, *options, **more):
    job = berth.submit("--wait", *options, "--", *DUMP, **more)
    return json.loads(berth.log(job))


def test_berth_adds_its_variables_and_keeps_the_users(berth):
    berth("daemon", "start", env={"OF_THE_STARTER": "1"})
    env = environment(berth, "--devices", 2, "--env", "A=b=c", env={"MINE": "x", "A": "old"})
    assert env["CUDA_VISIBLE_DEVICES"] == "2"
    assert env["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    assert env["BERTH_GPU_UUIDS"] == berth.json("gpus")[2]["uuid"]
    assert (env["BERTH_JOB_ID"], env["BERTH_ATTEMPT"], env["PYTHONUNBUFFERED"]) == ("1", "1", "1")
    assert os.path.isdir(env["BERTH_JOB_DIR"])
    assert (env["MINE"], env["A"]) == ("x", "b=c")
    assert "OF_THE_STARTER" not in env
    assert env["LD_PRELOAD"].endswith("libberth-guard.so")


def test_what_the_user_set_is_never_overridden(berth):
    mine = {"PYTHONUNBUFFERED": "", "TF_FORCE_GPU_ALLOW_GROWTH": "false", "LD_PRELOAD": "libm.so.6"}
    env = environment(berth, "--gpu-mem", "auto", env=mine)
    assert (env["PYTHONUNBUFFERED"], env["TF_FORCE_GPU_ALLOW_GROWTH"]) == ("", "false")
    assert env["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert env["LD_PRELOAD"].startswith("libm.so.6:")


def test_a_cpu_job_sees_no_gpu_and_no_guard_means_no_preload(berth):
    assert environment(berth, "--gpus", 0)["CUDA_VISIBLE_DEVICES"] == ""
    assert "LD_PRELOAD" not in environment(berth, "--no-guard")


def test_two_launchers_get_different_ports_unless_the_user_chose_one(berth):
    script = "echo $MASTER_PORT $PET_MASTER_PORT >port-$BERTH_JOB_ID; puppet await=gate"
    jobs = [berth.submit("--gpus", 2, "--", "sh", "-c", script) for _ in range(2)]
    first, second = (berth.read(f"port-{job}").split() for job in jobs)
    assert first[0] == first[1] != second[0] == second[1]
    berth.open()
    env = environment(berth, env={"MASTER_PORT": "1234"})
    assert env["MASTER_PORT"] == env["PET_MASTER_PORT"] == "1234"


def test_the_setting_is_the_submitters_not_the_starters(berth):
    berth.run("sh", "-c", f"umask 077; ulimit -Sn 100; trap '' HUP INT; exec {BERTH} daemon start")
    (berth.cwd / "deep").mkdir()
    script = "pwd; umask; ulimit -Sn; nice; grep -E 'Sig(Ign|Blk)' /proc/self/status | cut -f2"
    setting = 'cd deep; umask 027; ulimit -Sn 333; exec nice -n 3 "$@"'
    berth.run("sh", "-c", setting, "sh", BERTH, "submit", "--wait", "--", "sh", "-c", script)
    *seen, blocked, ignored = berth.log("1").split()
    assert seen == [str(berth.cwd / "deep"), "0027", "333", str(os.nice(0) + 3)]
    standard_signals = (1 << 31) - 1
    assert int(blocked, 16) & standard_signals == int(ignored, 16) & standard_signals == 0


def test_a_job_gets_no_descriptor_of_ours_and_no_stdin(berth):
    job = berth.submit("--wait", "--", "sh", "-c", "cat; ls /proc/$$/fd; echo oops >/dev/stderr")
    assert berth.log(job).split() == ["0", "1", "2", "oops"]


def test_each_job_runs_the_python_of_its_own_environment(berth):
    berth("pause")
    for name in ("one", "two"):
        venv.create(berth.cwd / name, symlinks=True)
        path = f"{berth.cwd / name}/bin:{berth.env['PATH']}"
        berth.submit("--", "python", "-c", "import sys; print(sys.prefix)", env={"PATH": path})
    berth("resume")
    berth("wait", "--all")
    assert [berth.log(job).strip() for job in "12"] == [f"{berth.cwd}/one", f"{berth.cwd}/two"]


def test_a_job_that_cannot_start_says_why(berth):
    (berth.cwd / "gone").mkdir()
    (berth.cwd / "bad").write_text("#!/no/such/interpreter\n")
    (berth.cwd / "bare").write_text("echo from a shell\n")
    for name in ("bad", "bare"):
        (berth.cwd / name).chmod(0o755)
    homeless = berth.submit("--hold", "--", "true", cwd=berth.cwd / "gone")
    (berth.cwd / "gone").rmdir()
    berth("release", homeless)
    assert berth.finish(homeless)["reason"] == "launch"
    assert "cannot enter the job's folder" in berth.log(homeless)
    assert "#! line" in berth.finish(berth.submit("--", "./bad"))["message"]
    assert berth.log(berth.submit("--wait", "--", "./bare")) == "from a shell\n"


def test_state_is_for_its_owner_alone(berth):
    berth.run("sh", "-c", f"umask 0; exec {BERTH} sweep n=1 -- echo loss: 1")
    paths = [*(berth.folder / "state").rglob("*"), *berth.runtime.glob("[0-9a-f]*/")]
    assert len(paths) > 10
    assert [path for path in paths if stat.S_IMODE(path.lstat().st_mode) & 0o077] == []


def test_submit_is_refused_where_the_daemon_lacks_our_namespaces(berth):
    unshare = ["unshare", "--mount"] if os.geteuid() == 0 else ["unshare", "-c", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not let us make a mount namespace")
    berth("daemon", "start")
    assert "berth run" in berth.run(*unshare, BERTH, "submit", "--", "true", code=2).stderr
    assert berth.run(*unshare, BERTH, "run", "--", "echo", "inside").stdout == "inside\n"


def test_a_hard_limit_that_the_daemon_inherited_is_mentioned(berth):
    berth.run("sh", "-c", f"ulimit -n 100; exec {BERTH} daemon start")
    assert "lower hard limits than yours" in berth("submit", "--", "true").stderr
