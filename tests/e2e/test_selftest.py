"""`berth doctor --test`, on sound machines, awkward ones and broken ones."""

import contextlib
import json
import os
import pwd
import re
import shutil
import signal
import socket
import textwrap

import pytest
from rig import BUILD, PATIENCE, Process, install_copy, until

WRAPPERS = BUILD / "tests" / "wrappers"
ROUTES = ["linked", "dlsym", "lookup", "per-thread"]
KINDS = ["plain", "pitched", "managed", "arrays", "pools", "virtual", "graphs"]
PROMISES = ["sizes", "pids", *ROUTES, *KINDS, "auto", "kill"]
FRAMEWORKS = ["torch", "jax", "cupy"]


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    """Copies of berth, by the name of the driver that stands in each for the simulator's."""
    made = {}
    for name in ("broken", "old"):
        prefix = install_copy(tmp_path_factory.mktemp(name))
        shutil.copytree(WRAPPERS / name, prefix / "lib/berth/sim", dirs_exist_ok=True)
        made[name] = prefix / "bin" / "berth"
    return made


def selftest(berth, *options, code=0, env=None):
    """Unless `env` has a PATH there is no Python on it, which saves starting three."""
    env = {"PATH": "/nowhere", **(env or {})}
    report = berth.json("doctor", "--test", *options, code=code, env=env)
    assert code is None or report["ok"] == (code == 0)
    return report


def named(report, result):
    return {check["name"] for check in report["checks"] if check["result"] == result}


def text_of(report, name):
    return next(check["text"] for check in report["checks"] if check["name"] == name)


def gpus_tested(report):
    return sorted({check["gpu"] for check in report["checks"]})


def is_clean(berth, before):
    """Whether only the user's own daemon and its probe remain, and only its files."""
    names = []
    for pid in berth.processes():
        with contextlib.suppress(OSError):
            names.append(Process(pid).name)
    return (
        sorted(names) in (["berthd"], ["berth-probe", "berthd"]) and runtime_files(berth) <= before
    )


def runtime_files(berth):
    return {path for path in berth.runtime.rglob("*") if berth.sim not in path.parents}


def test_every_promise_passes_with_a_line_each(berth):
    done = berth.simulate("2x24G")("doctor", "--test")
    lines = re.findall(r"^(\w+) +GPU (\d) +(\S+) +\S.*$", done.stdout, re.M)
    assert lines == [
        *(("passed", "0", name) for name in ["driver", *PROMISES]),
        *(("passed", "1", name) for name in ["sizes", "plain"]),
        *(("skipped", "0", name) for name in FRAMEWORKS),
    ]
    assert re.match(
        r"berth \d\S* on .* with the simulated driver \d.*\nGPU 0: .*24 GiB", done.stdout
    )
    assert re.search(r"18 passed, 0 failed and 3 skipped, in .*, on simulated GPUs\n$", done.stdout)
    assert "has no PyTorch" in done.stdout and done.stderr == ""


def test_it_leaves_nothing_behind(berth):
    berth("gpus")
    before = runtime_files(berth)
    selftest(berth)
    until(lambda: is_clean(berth, before), "the test's processes to end")
    assert berth.jobs() == []
    for folder in ("history", "jobs", "logs"):
        assert list((berth.folder / "state").rglob(f"{folder}/*")) == []
    assert berth.submit("--", "true") == "1"


def test_plain_doctor_points_to_it(berth):
    assert "berth doctor --test" in berth("doctor").stderr
    assert berth("doctor", "--json").stderr == ""


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("24G,pids=host", "another process id"),
        ("24G,pids=one", "another process id"),
        ("24G,unsupported=processes", "does not list"),
        ("24G,unsupported=memory2", "own process id"),
        ("24G,context=1500M", "takes 1.5 GiB"),
        ("24G,context=1500M,pids=one", "counts 2.3 GiB for a job and NVML 2.3 GiB"),
        ("24G,context=50M,pids=host", "BERTH_CONTEXT_SIZE=50"),
        ("24G,linger=0:1s", "came back"),
        ("24G,mode=0:exclusive", "came back"),
        ("40G,mig=0:10G+20G", "came back"),
        ("24G,stranger=0:600M", "came back"),
        ("2G", "share of 960 MiB"),
    ],
)
def test_an_awkward_machine_passes(berth, spec, said):
    report = selftest(berth.simulate(spec))
    assert named(report, "passed") == {"driver", *PROMISES}
    assert said in json.dumps(report)


def test_what_an_old_driver_lacks_is_skipped(berth, installs):
    berth.program = installs["old"]
    report = selftest(berth.simulate("24G"))
    assert named(report, "skipped") == {"lookup", "per-thread", "pools", "graphs", *FRAMEWORKS}
    assert "the driver has no cuMemAllocAsync" in text_of(report, "pools")


def test_what_fails_without_the_guard_too_is_skipped(berth, installs):
    berth.program = installs["broken"]
    (berth.sim / "fault").write_text("no-managed")
    report = selftest(berth.simulate("24G"))
    assert named(report, "skipped") == {"managed", *FRAMEWORKS}
    assert "error 801" in text_of(report, "managed")


@pytest.mark.parametrize(
    ("fault", "failures", "said"),
    [
        ("no-start", {"driver"}, "even without the guard: cuInit gave error 999"),
        ("other-gpu", {"driver"}, "BERTH_EXPORT_UUIDS"),
        ("nvml-name", {"sizes"}, "NVML reports a total of 24 GiB"),
        ("listed-twice", {"pids"}, "counted twice"),
        ("per-thread", {"per-thread"}, "in a share of"),
        ("pitched", {"pitched"}, "pitched memory"),
        ("managed", {"managed"}, "managed memory"),
        ("arrays", {"arrays"}, "memory in arrays"),
        ("pools", {"pools", "per-thread"}, "in a share of"),
        ("virtual", {"virtual"}, "virtual memory"),
        ("graphs", {"graphs"}, "in a share of"),
        ("guarded-error", {"managed"}, "gave error 1 .* only under the guard"),
        ("guarded-crash", {"managed"}, "killed by signal 9"),
        ("no-growth", {"auto"}, "refused memory that the card has"),
    ],
)
def test_a_broken_driver_fails_the_check_that_it_breaks(berth, installs, fault, failures, said):
    berth.program = installs["broken"]
    (berth.sim / "fault").write_text(fault)
    report = selftest(berth.simulate("24G"), code=1)
    assert named(report, "failed") == failures
    for name in failures:
        assert re.search(said, text_of(report, name)) and "; " in text_of(report, name)


@pytest.mark.parametrize(
    ("fault", "failures"),
    [("plain", {"linked", "dlsym", "lookup", "plain"}), ("nvml-half", {"sizes"})],
)
def test_nvml_is_the_witness(berth, installs, fault, failures):
    berth.program = installs["broken"]
    (berth.sim / "fault").write_text(fault)
    assert named(selftest(berth.simulate("24G"), code=1), "failed") >= failures


@pytest.mark.parametrize("route", ["linked", "dlsym", "lookup"])
def test_each_route_is_a_route_of_its_own(berth, route):
    (berth.sim / "fault").write_text(route)
    preload = {"LD_PRELOAD": str(WRAPPERS / "libbypass.so")}
    report = selftest(berth.simulate("24G"), code=1, env=preload)
    assert named(report, "failed") & {"linked", "dlsym", "lookup"} == {route}
    assert "try without LD_PRELOAD" in text_of(report, route)


def test_a_failure_quotes_the_guard(berth, installs):
    berth.program = installs["broken"]
    (berth.sim / "fault").write_text("no-growth")
    report = selftest(berth.simulate("24G"), code=1, env={"BERTH_CONTEXT_SIZE": "/home/x"})
    assert "(it printed 'berth: ignoring BERTH_CONTEXT_SIZE=PATH" in text_of(report, "auto")


def test_a_failure_quotes_output_that_reaches_the_log_after_it(berth, installs):
    berth.program = installs["broken"]
    (berth.sim / "fault").write_text("no-growth")
    report = selftest(berth.simulate("24G"), code=1)
    assert "(it printed 'no growth today')" in text_of(report, "auto")


def test_memory_that_never_comes_back_fails(berth):
    report = selftest(berth.simulate("24G,linger=0:600s"), "--timeout", "30s", code=1)
    assert named(report, "failed") == {"kill"}
    assert "the card still holds" in text_of(report, "kill")


def test_a_context_that_cannot_be_measured_fails_until_its_size_is_given(berth):
    """It is too large for the daemon to take it for the job's, with no list to say so."""
    report = selftest(berth.simulate("24G,context=2500M,unsupported=processes"), code=1)
    assert named(report, "failed") == {"sizes"}
    name, value = text_of(report, "sizes").split("; set ")[1].split("=")
    assert named(selftest(berth, env={name: value}), "passed") == {"driver", *PROMISES}


def test_a_job_that_hangs_fails_and_the_rest_run_out_of_time(berth, installs):
    berth.program = installs["broken"]
    (berth.sim / "fault").write_text("hang")
    report = selftest(berth.simulate("24G"), "--timeout", "6s", code=1)
    # On a busy host, the first step to take too long may come before the hang.
    first = next(check for check in report["checks"] if check["result"] == "failed")
    assert re.search("did not (answer|start) in 2s; .*--timeout", first["text"])
    assert first["name"] == "driver" or "the time ran out" in text_of(report, "kill")


@pytest.mark.parametrize(
    ("spec", "before", "said"),
    [
        ("24G", "pause", "the queue is paused.*berth resume"),
        ("24G", "pause 0", "GPU 0: it is paused"),
        ("24G,stranger=0:8G", "", "GPU 0: other programs use it"),
        ("24G,stranger=0:30M,mode=0:exclusive", "", "other programs use it"),
        ("24G,mode=0:prohibited", "", "out of service"),
        ("24G,unsupported=memory+memory2", "", "does not report its memory"),
        ("1G", "", "too small"),
        ("24G,init=18", "", "differ in version"),
        ("24G,hang=1", "", "did not answer in time"),
        (None, "", "no NVIDIA driver"),
    ],
)
def test_with_nothing_to_try_it_fails_with_one_message(berth, spec, before, said):
    berth.simulate(spec)
    if not spec and berth.json("doctor", code=None)["driver"]["state"] != "absent":
        pytest.skip("this machine has a driver")
    if before:
        berth(*before.split())
    done = berth("doctor", "--test", "--timeout", "2s" if "in time" in said else "1m", code=1)
    assert re.fullmatch(f"berth: .*{said}.*\n", done.stderr) and done.stdout == ""


def test_a_card_that_a_context_nearly_fills_tries_nothing(berth):
    report = selftest(berth.simulate("2G,context=1200M"), code=1)
    assert named(report, "passed") == {"driver"}
    assert "too little memory" in report["problem"]


def test_it_leaves_alone_the_gpus_in_use_and_does_not_wait_behind_the_queue(berth):
    berth.simulate("6x24G,stranger=1:8G,stranger=2:500M")
    running, _ = berth.start_job("--devices", "0", "--gpu-mem", "1G")
    waiting = berth.submit("--devices", "0,3", "--gpus", "2", "--priority", "9", "--", "true")
    report = selftest(berth, env={"CUDA_VISIBLE_DEVICES": "0,1,2,3,4"})
    assert gpus_tested(report) == ["3", "4"] and named(report, "passed") == {"driver", *PROMISES}
    assert [gpu["spared"] for gpu in report["gpus"]] == [
        "it runs your jobs",
        *["other programs use it"] * 2,
        *[None] * 2,
        "it is not yours to use",
    ]
    assert [berth.show(job)["state"] for job in (running, waiting)] == ["running", "queued"]


def start_stuck(berth, installs):
    """Return a test in which a job hangs, and the files that were there before it."""
    berth.program = installs["broken"]
    (berth.sim / "fault").write_text("hang")
    berth.simulate("24G")("gpus")
    before = runtime_files(berth)
    doctor = berth.start(berth.program, "doctor", "--test", "--timeout", "1h")
    assert any(line.startswith("passed") for line in iter(doctor.stdout.readline, ""))
    until(lambda: (gpu := berth.json("gpus")[0])["claims"] and gpu["memory_used"], "the job")
    return doctor, before


def test_ctrl_c_ends_it_only_once_it_has_cleaned_up(berth, installs):
    doctor, before = start_stuck(berth, installs)
    os.killpg(doctor.pid, signal.SIGINT)
    assert doctor.wait(PATIENCE) == -signal.SIGINT
    assert runtime_files(berth) <= before
    assert berth.json("gpus")[0]["memory_used"] == 0
    until(lambda: is_clean(berth, before), "the test's processes to end")


def test_it_cleans_up_even_if_it_is_killed(berth, installs):
    doctor, before = start_stuck(berth, installs)
    doctor.kill()
    until(lambda: is_clean(berth, before), "the test to clean up")


def test_it_gives_way_to_a_job_that_arrives(berth, installs):
    doctor, _ = start_stuck(berth, installs)
    job, _ = berth.start_job("--gpu-mem", "4G")
    (berth.sim / "fault").unlink()
    printed = doctor.communicate(timeout=PATIENCE)[0]
    assert re.search(r"skipped +GPU 0 +kill +the GPU is no longer idle", printed)
    assert not re.search("^failed", printed, re.M) and berth.show(job)["state"] == "running"


# As much of PyTorch as the self-test uses. The real one is tried by scripts/test-kit.
TORCH = """
    import ctypes, os, time, types
    __version__, float32 = "9.9", None
    version = types.SimpleNamespace(cuda="13.0")
    cuda = types.SimpleNamespace(synchronize=lambda: None)
    guarded = "BERTH_LEDGER" in os.environ
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuInit(0)
    driver.cuCtxCreate_v2(ctypes.byref(handle), 0, 0)

    def ones(count, **_):
        if driver.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(4 * count)):
            raise RuntimeError("CUDA out of memory")
"""


def with_torch(berth, change, *options, spec="24G", **given):
    (berth.cwd / "torch.py").write_text(textwrap.dedent(TORCH) + change)
    env = {"PYTHONPATH": str(berth.cwd), "PATH": berth.env["PATH"]}
    return selftest(berth.simulate(spec), *options, env=env, **given)


@pytest.mark.parametrize(
    ("change", "result", "said"),
    [
        ("", "passed", "PyTorch 9.9 runs in a share"),
        ("version.cuda = None", "skipped", "built without CUDA"),
        ("raise OSError('no kernel image')", "skipped", "even without the guard .*no kernel image"),
        ("assert not guarded, 'odd'", "failed", "works without the guard.*AssertionError: odd"),
        ("guarded and os._exit(3)", "failed", "works without the guard.*exited 3"),
        ("ones = lambda *_, **__: None", "failed", "took more than its share"),
    ],
)
def test_a_framework(berth, change, result, said):
    report = with_torch(berth, change, code=int(result == "failed"))
    assert "torch" in named(report, result) and re.search(said, text_of(report, "torch"))


def test_a_framework_that_is_too_large_for_a_small_card_is_skipped(berth):
    report = with_torch(berth, "ones(256 << 20)", spec="2G")
    assert "torch" in named(report, "skipped") and "can spare" in text_of(report, "torch")


def test_a_framework_that_is_too_slow_is_skipped(berth):
    report = with_torch(berth, "time.sleep(3600)", "--timeout", "10s", code=None)
    assert "torch" in named(report, "skipped") and "--timeout" in text_of(report, "torch")


def test_with_no_python_the_frameworks_are_skipped(berth):
    report = selftest(berth.simulate("24G"))
    assert named(report, "passed") == {"driver", *PROMISES}
    assert "no python3 or python" in text_of(report, "jax")


def test_the_report_names_no_host_user_path_or_uuid(berth):
    uuid, host = berth.simulate("24G").json("gpus")[0]["uuid"], socket.gethostname()
    user = pwd.getpwuid(os.geteuid()).pw_name if os.geteuid() else "(root)"
    message = f"'{berth.folder}/lib.so': {uuid} on {host} for {user}, /dev/nvidia0 and ~/x"
    report = with_torch(berth, f"raise OSError({message!r})")
    masked = "USER" if os.geteuid() else user
    assert f"'PATH': UUID on HOST for {masked}, /dev/nvidia0 and PATH" in text_of(report, "torch")
    for private in (str(berth.folder), str(berth.runtime), str(BUILD), uuid[4:]):
        assert private not in json.dumps(report)
