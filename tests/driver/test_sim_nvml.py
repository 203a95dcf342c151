"""The simulated NVML, read through NVIDIA's own nvidia-ml-py."""

import sys

import pytest
from driver_rig import BUILD, CARD, CONTEXT, GIB, MIB, RESERVE, SIM, UUIDS, until


def check_spec(machine, spec):
    script = f"""
import ctypes, json
nvml, message = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.create_string_buffer(400)
result = nvml.berth_sim_check({spec.encode()!r}, message, ctypes.c_size_t(400))
print(json.dumps([result, message.value.decode()]))
"""
    return machine.python(script, BERTH_SIMULATE=None, BERTH_SIM_DIR=None)


@pytest.mark.parametrize(
    ("spec", "cure"),
    [
        ("", "no cards"),
        ("4x24", "with its unit"),
        ("0x24G", "a count"),
        ("65x24G", "room for 64"),
        ("100M", "at least 1G"),
        ("24G,strnger=0:1G", "one of mig, stranger"),
        ("2x24G,lost=2", "from 0 to 1"),
        ("24G,stranger=0:25G", "fits the card"),
        ("24G,capability=9", "capability=9.0"),
        ("24G,nothing=1", "pids, capability, context"),
        ("24G,nothing=1", "sharing, unfair, noise, period"),
        ("24G,sharing=kind", "friendly, typical, hostile, collapse or a number"),
        ("24G,sharing=0", "from 0.1 to 100"),
        ("24G,unfair=2", "unfair=1"),
        ("24G,noise=51", "from 0 to 50"),
        ("24G,period=0s", "from 10ms to 1s"),
        ("24G,period=2s", "from 10ms to 1s"),
        ("24G,mig=0:20G+20G", "fit the card"),
        ("2x24G,nvlink=0:0", "nvlink=0:1"),
        ("24G,cpus=0:3-1", "cpus=0:0-3"),
        ("24G,uuid=0:GPU-12", "uuid=0:GPU-0123"),
        ("24G,unsupported=memry", "memory+memory2"),
        ("24G,\x1b[2J", "'?[2J'"),
        ("9" * 300, "too long"),
    ],
)
def test_a_bad_spec_is_refused_with_the_cure(machine, spec, cure):
    result, message = check_spec(machine, spec)
    assert result == -1
    assert cure in message


@pytest.mark.parametrize("spec", ["24G", "64x1.5gib", "lost=all,2x24G", "24G,cpus=0:,stranger=0:0"])
def test_a_good_spec_passes(machine, spec):
    assert check_spec(machine, spec)[0] == 0


def test_idle_mixed_cards(machine):
    machine.spec = "2x24G,1x80G"
    gpus = machine.survey()
    assert [gpu["uuid"] for gpu in gpus] == UUIDS[:3]
    assert len({uuid[:12] for uuid in UUIDS}) == len(UUIDS)
    assert gpus[2]["name"] == "Simulated GPU 80GB"
    assert gpus[2]["memory"] == [80 * GIB, 80 * GIB - RESERVE, RESERVE]
    assert gpus[0]["memory2"] == [CARD, RESERVE, CARD - RESERVE, 0]
    assert gpus[0]["topology"] == [0, 40, 50]
    assert (gpus[0]["utilization"], gpus[0]["processes"], gpus[0]["capability"]) == (0, [], [8, 0])


def test_settings_shape_the_cards(machine):
    uuid = "GPU-01234567-89ab-cdef-0123-456789abcdef"
    machine.spec = (
        f"3x24G,uuid=0:{uuid},bus=1:0000:4e:00.0,cpus=0:0-3+64,cpus=1:,nvlink=0:1,nvlink=0:1,"
        "nvswitch=2,ancestor=0:2:10,mode=1:exclusive,mode=2:prohibited"
    )
    first, second, third = machine.survey()
    assert first["uuid"] == uuid
    assert (first["affinity"], second["affinity"]) == ([15, 1], [0, 0])
    assert first["links"] == ["00000000:4E:00.0"] * 2
    assert second["links"] == [first["bus"]] * 2
    assert len(third["links"]) == 6
    assert third["topology"] == [10, 50, 0]
    assert [first["mode"], second["mode"], third["mode"]] == [0, 3, 2]
    assert machine.run("puppet", "uuid").lines == [uuid]


def test_unusable_cards(machine):
    machine.spec = "4x24G,hidden=0,denied=1,lost=2"
    denied, lost, last = machine.survey()
    assert (denied, lost) == ("error 4", "error 15")
    assert (last["uuid"], last["index"], last["minor"]) == (UUIDS[3], 2, 3)
    assert machine.run("puppet", "uuid").lines == [UUIDS[3]]


@pytest.mark.parametrize("code", [9, 17, 18, 999])
def test_a_broken_driver(machine, code):
    machine.spec = f"24G,init={code}"
    assert machine.survey() == f"error {code}"
    assert "cuInit" in machine.run("puppet", "info", status=1).err


@pytest.mark.parametrize("queries", ["memory2", "memory+processes+utilization+affinity+topology"])
def test_unsupported_queries(machine, queries):
    machine.faults(f"unsupported={queries}")
    failed = {name for name, value in machine.survey()[0].items() if value == "error 3"}
    assert failed - {"mps_clients"} == {"instance", *queries.split("+")}


def test_slices_hold_their_own_memory(machine):
    machine.spec = "40G,mig=0:10G+20G"
    small, large = machine.survey()[0]["slices"]
    job = machine.job(CUDA_VISIBLE_DEVICES=large["uuid"]).use()
    assert job.alloc(19 * GIB)
    assert not job.alloc(GIB)
    (card,) = machine.survey()
    assert (card["memory"], card["utilization"]) == ("error 4", "error 3")
    assert card["slices"][0] == small
    assert card["slices"][1]["processes"] == [[job.process.pid, 19 * GIB + CONTEXT]]
    assert (small["instance"], large["instance"]) == (1, 2)
    old_name = f"MIG-{UUIDS[0]}/2/0"
    assert machine.run("puppet", "uuid", CUDA_VISIBLE_DEVICES=old_name).lines == [large["uuid"]]


def test_foreign_processes_come_and_go_in_a_running_process(machine):
    machine.spec = "24G,stranger=0:20G"
    ((pid, size),) = machine.survey()[0]["processes"]
    assert pid > 2**22
    assert size == 20 * GIB
    job = machine.job().use()
    assert not job.alloc(4 * GIB)
    machine.faults("stranger=0:9G\nstranger=0:2G\n")
    assert job.alloc(21 * GIB)


def test_one_pid_for_every_process_and_another_capability(machine):
    machine.spec = "24G,pids=one,capability=9.0"
    machine.job().use()
    (card,) = machine.survey()
    assert (card["processes"], card["capability"]) == ([[1, CONTEXT]], [9, 0])


def test_stale_pages_show_as_used_but_can_be_allocated(machine):
    machine.spec = "24G,numa=0:20G"
    assert machine.survey()[0]["memory2"][3] == 20 * GIB
    assert machine.job().use().alloc(22 * GIB)


def test_host_pids_and_a_larger_context(machine):
    machine.spec = "24G,pids=host,context=600M"
    job = machine.job().use()
    ((pid, size),) = machine.survey()[0]["processes"]
    assert pid != job.process.pid
    assert size == 600 * MIB


def test_memory_lingers_unlisted(machine):
    machine.faults("linger=0:1000s")
    machine.run("puppet", "alloc=8G")
    gpu = machine.survey()[0]
    assert (gpu["memory2"][3], gpu["processes"]) == (8 * GIB + CONTEXT, [])
    machine.faults("linger=0:10ms")
    until(lambda: machine.survey()[0]["memory2"][3] == 0)


def test_a_hang_lasts_until_it_is_lifted(machine):
    script = """
import ctypes
nvml, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_uint()
print(nvml.nvmlInit_v2(), flush=True)
input()
nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
print(count.value)
"""
    process = machine.start(sys.executable, "-IS", "-c", script)
    assert process.stdout.readline() == b"0\n"
    machine.faults("hang=1")
    process.stdin.write(b"\n")
    process.stdin.flush()
    machine.run("trial", "--seconds=0.1")  # CUDA works on meanwhile
    assert process.poll() is None
    machine.faults("hidden=0")
    assert process.stdout.readline() == b"1\n"


def test_each_xid_is_delivered_once(machine):
    pytest.importorskip("pynvml", reason="nvidia-ml-py is not installed")
    machine.faults("xid=1:79,xid=0:13,xid=1:79")
    script = """
from pynvml import *
nvmlInit()
events, seen = nvmlEventSetCreate(), []
nvmlDeviceRegisterEvents(nvmlDeviceGetHandleByIndex(1), nvmlEventTypeXidCriticalError, events)
try:
    while event := nvmlEventSetWait_v2(events, 1):
        seen.append([nvmlDeviceGetIndex(event.device), event.eventData])
except NVMLError_Timeout:
    print(seen)
"""
    assert machine.python(script) == [[1, 79], [1, 79]]


@pytest.mark.parametrize(("folder", "words"), [(SIM, 3), (BUILD / "tests/nvml-535", 4)])
def test_the_size_of_process_items_goes_with_the_exports(machine, folder, words):
    machine.spec = "24G,stranger=0:1G"
    machine.job().use()
    script = """
import ctypes as c, json
nvml = c.CDLL("libnvidia-ml.so.1")
gpu, count, items = c.c_void_p(), c.c_uint(2), (c.c_uint64 * 8)()
nvml.nvmlInit_v2()
nvml.nvmlDeviceGetHandleByIndex_v2(0, c.byref(gpu))
nvml.nvmlDeviceGetComputeRunningProcesses_v3(gpu, c.byref(count), items)
print(json.dumps([hasattr(nvml, "nvmlDeviceGetConfComputeMemSizeInfo"), list(items)]))
"""
    marked, items = machine.python(script, LD_LIBRARY_PATH=folder)
    assert marked == (words == 4)
    assert (items[1], items[words + 1]) == (CONTEXT, GIB)


def test_utilization_is_the_sum_of_the_loads(machine):
    for _ in range(2):
        machine.start("puppet", "busy=20", "await=/nonexistent")
    until(lambda: 35 <= machine.survey()[0]["utilization"] <= 45)
    machine.start("puppet", "busy=100", "await=/nonexistent")
    until(lambda: [gpu["utilization"] for gpu in machine.survey()] == [100, 0])
