"""Jobs that use the driver API alone."""

import ctypes
import json
import os
import struct
import subprocess
import sys
import time

import libcuda
from libcuda import MIB, OUT, OUT_OF_MEMORY, CudaError, Driver, IpcHandle, error_of

STEP = 128 * MIB


def child(*words):
    command = [sys.executable, sys.argv[0], *map(str, words)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def open_nvml(driver):
    uuid = ctypes.create_string_buffer(16)
    driver.cuDeviceGetUuid(uuid, 0)
    digits = uuid.raw.hex()
    name = f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    device = ctypes.c_void_p()
    assert nvml.nvmlInit_v2() == 0
    assert nvml.nvmlDeviceGetHandleByUUID(name.encode(), ctypes.byref(device)) == 0
    return nvml, device


def nvml_total(driver):
    nvml, device = open_nvml(driver)
    memory = (ctypes.c_uint64 * 3)()
    assert nvml.nvmlDeviceGetMemoryInfo(device, memory) == 0
    return memory[0]


def listed_for_us(driver):
    """What NVML lists under this process's id, or 0."""
    nvml, device = open_nvml(driver)
    count, items = ctypes.c_uint(64), ctypes.create_string_buffer(64 * 24)
    nvml.nvmlDeviceGetComputeRunningProcesses_v2(device, ctypes.byref(count), items)
    used = dict(struct.iter_unpack("I4xQ8x", items.raw)).get(os.getpid(), 0)
    return used if used < 2**63 else 0


def context():
    started = time.monotonic()
    Driver().use()
    yield {"stage": "context", "data": 0, "seconds": time.monotonic() - started}


def look():
    driver = Driver().use()
    free, total = driver.cuMemGetInfo_v2(OUT, OUT)
    yield {"free": free, "totals": [total, driver.cuDeviceTotalMem_v2(OUT, 0), nvml_total(driver)]}


def fill(kind, most):
    """Twice takes all that it is given, up to `most`, and gives it back."""
    driver = Driver().use()
    for _ in range(2):
        held, refused = [], False
        try:
            while len(held) * STEP < most:
                held.append(getattr(libcuda, kind)(driver, STEP))
        except CudaError as error:
            if not (refused := error.args[0] == OUT_OF_MEMORY):
                raise
        yield {"held": len(held) * STEP, "refused": refused}
        for give_back in held:
            give_back()


def hold(size):
    Driver().use().cuMemAlloc_v2(OUT, size)
    yield {"held": size}


def hold_in_sight(size):
    """Also tells whether NVML puts that memory down to this process."""
    driver = Driver().use()
    driver.cuMemAlloc_v2(OUT, size)
    yield {"listed": listed_for_us(driver) > size}


def launch_graph(size):
    def launch():
        stream, graph = driver.capture(size)
        for _ in range(3):
            driver.cuGraphLaunch(graph, stream)
        driver.cuStreamSynchronize(stream)

    driver = Driver().use()
    before = driver.free()
    yield {"error": error_of(launch), "cost": before - driver.free()}


def outlive_child(size):
    driver = Driver().use()
    with child("driver.hold", size) as holder:
        assert holder.stdout.readline()
        beside = error_of(libcuda.plain, driver, size)
        holder.kill()
    yield {"beside": beside, "after": error_of(libcuda.plain, driver, size)}


def share_by_ipc(size):
    driver, handle = Driver().use(), IpcHandle()
    driver.cuIpcGetMemHandle(ctypes.byref(handle), driver.cuMemAlloc_v2(OUT, size))
    with child("driver.open_by_ipc", f"x{bytes(handle).hex()}") as importer:
        yield json.loads(importer.stdout.readline())


def open_by_ipc(text):
    driver = Driver().use()
    before = driver.free()
    driver.cuIpcOpenMemHandle_v2(OUT, IpcHandle.from_buffer_copy(bytes.fromhex(text[1:])), 1)
    yield {"cost": before - driver.free()}


def allocate_on_each():
    driver = Driver()
    devices = range(driver.cuDeviceGetCount(OUT))
    yield {"errors": [error_of(libcuda.plain, driver.use(it), STEP) for it in devices]}


def grow(steps):
    driver = Driver().use()
    for _ in range(steps):
        libcuda.plain(driver, STEP)
    yield {"held": steps * STEP}
