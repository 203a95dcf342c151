"""The guard loads without disturbing programs. These are faults that other interposers have had."""

import re
import shutil
import subprocess

import pytest
from driver_rig import BUILD, CONTEXT, GIB, GUARD, OUT, PROGRAMS, REPO, UUIDS

INTERPOSER = PROGRAMS / "libinterposer.so"


@pytest.fixture
def ledger(machine):
    return machine.lease("fixed", 4 * GIB)


def dynamic_symbols(kind):
    listing = subprocess.check_output(["nm", "-D", kind, GUARD], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def test_the_guard_needs_only_the_public_c_library():
    needed = dynamic_symbols("--undefined-only")
    assert not [name for name in needed if "PRIVATE" in name or name.startswith(("cu", "nvml"))]
    exported = dynamic_symbols("--defined-only")
    others = {name for name in exported if not re.match("cu[A-Z]|nvml", name)}
    assert others == {"dlsym", "__asan_default_options"}


def test_a_process_without_cuda_does_not_notice(machine, ledger):
    script = """
import ctypes, json, os
maps = open("/proc/self/maps").read()
print(json.dumps([
    hasattr(ctypes.CDLL(None), "cuInit"), "libcuda" in maps, "ledger-1" in maps,
    os.listdir("/proc/self/fd"), len(os.listdir("/proc/self/task")),
    [line for line in open("/proc/self/status") if line.startswith(("SigCgt", "SigBlk"))],
]))
"""
    assert machine.python(script, under=ledger) == machine.python(script)


def test_lookups_keep_their_caller_and_their_errors(machine, ledger):
    script = f"""
import ctypes, json
plugin, driver = ctypes.CDLL("{INTERPOSER}"), ctypes.CDLL("libcuda.so.1")
try:
    plugin.cuMemFree_v2
except AttributeError as error:
    missing = str(error)
address = lambda function: ctypes.cast(function, ctypes.c_void_p).value
print(json.dumps([
    plugin.finds_itself(), plugin.finds_next(), plugin.finds_next(), plugin.cudnnCreate(), missing,
    address(plugin.cuMemAlloc_v2) != address(driver.cuMemAlloc_v2),
]))
"""
    answers = machine.python(script, under=ledger)
    assert answers == machine.python(script)
    assert answers[:4] == [1, 1, 1, 9]


def test_other_calls_go_straight_to_the_driver(machine, ledger):
    script = """
import ctypes as c, json, os
driver, info = c.CDLL("libcuda.so.1"), (c.c_char_p * 4)()
def home(name):
    found = c.c_void_p()
    driver.cuGetProcAddress_v2(name, c.byref(found), 12000, c.c_uint64(0), None)
    c.CDLL(None).dladdr(found, info)
    return os.path.basename(info[0].decode())
print(json.dumps([home(b"cuModuleLoadData"), home(b"cuMemAlloc")]))
"""
    assert machine.python(script, under=ledger) == ["libcuda.so.1", GUARD.name]


@pytest.mark.parametrize("by_handle", [None, "1"])
@pytest.mark.parametrize("order", [(GUARD, INTERPOSER), (INTERPOSER, GUARD)])
def test_the_users_own_preload_still_runs(machine, ledger, order, by_handle):
    preload = ":".join(map(str, order))
    run = machine.run(
        "linked", "3G", "3G", under=ledger, LD_PRELOAD=preload, INTERPOSER_BY_HANDLE=by_handle
    )
    assert run.lines == ["0", "2"]
    assert run.err.count("interposed") == (1 if order[0] == GUARD else 2)
    assert ledger.account.peak == 3 * GIB + CONTEXT


@pytest.mark.parametrize("sanitizer", ["address", "undefined"])
def test_a_sanitized_program_needs_no_variable(machine, ledger, sanitizer):
    program = machine.folder / "puppet"
    files = [REPO / "tests/programs" / name for name in ("puppet.c", "gpu.c")]
    flags = ["-D_GNU_SOURCE", f"-I{REPO}/src", f"-fsanitize={sanitizer}", "-pthread"]
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    subprocess.run(["cc", *flags, *files, "-ldl", "-o", program], check=True)
    run = machine.run(program, "try=3G", "try=3G", under=ledger)
    assert (run.lines, run.err) == (["ok", "refused"], "")


def test_an_old_or_a_newer_driver(machine, ledger):
    script = """
import ctypes as c, json
driver = c.CDLL("libcuda.so.1")
def ask(name, version):
    found = c.c_void_p()
    driver.cuGetProcAddress_v2(name, c.byref(found), version, c.c_uint64(0), None)
    return found.value
print(json.dumps([
    hasattr(driver, "cuMemAllocAsync"),
    c.CFUNCTYPE(c.c_int)(ask(b"cuMemAlloc", 14000))(),
    ask(b"cuMemAlloc", 2000) == ask(b"cuModuleLoadData", 13000),
    ask(b"cuMemFree", 14000) == ask(b"cuMemFree", 3020) != ask(b"cuModuleLoadData", 13000),
]))
"""
    answers = machine.python(script, under=ledger, LD_LIBRARY_PATH=BUILD / "tests/odd-driver")
    assert answers == [False, 14, True, True]


@pytest.mark.parametrize("fault", ["missing folder", "empty file", "other version"])
def test_a_bad_ledger_lets_calls_through_with_a_note(machine, ledger, fault):
    if fault == "missing folder":
        ledger.path = machine.folder / "gone" / "ledger"
    else:
        content = ledger.path.read_bytes()
        ledger.path.write_bytes(b"" if fault == "empty file" else b"\xff" + content[1:])
    run = machine.run("puppet", "try=20G", "info", "free", under=ledger)
    assert run.lines == machine.run("puppet", "try=20G", "info").lines
    assert run.err.count("berth: GPU memory is not metered") == 1


def test_the_ledger_may_be_named_late(machine, ledger):
    job = machine.job([])
    job.cuInit(0)
    assert job.cuDeviceTotalMem_v2(OUT, 0) == 24 * GIB
    job.call("eval", f"os.putenv('BERTH_LEDGER', '{ledger.path}')")
    assert not job.use().alloc(5 * GIB)


def test_clearing_the_environment_changes_nothing(machine):
    ledger = machine.lease("fixed", 4 * GIB, uuid=UUIDS[1])
    job = machine.job(ledger, CUDA_VISIBLE_DEVICES=1, BERTH_VISIBLE_DEVICES=1)
    job.call("eval", "ctypes.CDLL(None).clearenv()")
    assert job.use().info() == (4 * GIB - CONTEXT, 4 * GIB)
