"""A throwaway process that holds GPU memory, and another that suspends and restores it."""

import ctypes
import os
import struct
import time

from libcuda import MIB, OUT, CudaError, Driver

from driver import open_nvml

PR_SET_DUMPABLE = 4
LEADS_TO_GPU = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH", "BERTH_SIM_DIR"


def start_as(uid):
    """Starts CUDA as that user. The library is loaded first, as its folder may be root's alone."""
    ctypes.CDLL("libcuda.so.1")
    if uid != os.geteuid():
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)  # as that user's own processes are
    return Driver()


def persistence_mode(driver):
    try:
        nvml, device = open_nvml(driver)
        mode = ctypes.c_int()
        failed = nvml.nvmlDeviceGetPersistenceMode(device, ctypes.byref(mode))
    except (AssertionError, AttributeError, OSError):
        return None
    return None if failed else bool(mode.value)


def hold(uid, size):
    try:
        driver = start_as(uid).use()
    except (CudaError, PermissionError) as error:
        yield {"error": str(error)}
        return
    pattern, address = os.urandom(MIB), driver.cuMemAlloc_v2(OUT, size)
    ends = address, address + size - MIB
    for end in ends:
        driver.cuMemcpyHtoD_v2(end, pattern, MIB)
    env = {name: os.environ[name] for name in LEADS_TO_GPU if name in os.environ}
    yield {
        "error": None,
        "pid": os.getpid(),
        "env": env,
        "persistence_mode": persistence_mode(driver),
    }

    copy, intact = ctypes.create_string_buffer(MIB), True
    for end in ends:
        driver.cuMemcpyDtoH_v2(copy, end, MIB)
        intact &= copy.raw == pattern
    yield {"intact": intact}


def control(uid, pid, lock_milliseconds):
    """Makes one call at each turn. It has no context, and is killed if a call hangs."""
    driver = start_as(uid)
    yield {"has_calls": hasattr(driver.library, "cuCheckpointProcessLock")}
    for name in ("Lock", "Checkpoint", "Restore", "Unlock"):
        options = struct.pack("I60x", lock_milliseconds if name == "Lock" else 0)
        started = time.monotonic()
        error = getattr(driver.library, f"cuCheckpointProcess{name}")(pid, options)
        seconds, state = time.monotonic() - started, ctypes.c_int(-1)
        if not error:
            driver.library.cuCheckpointProcessGetState(pid, ctypes.byref(state))
        yield {"error": error, "seconds": seconds, "state": state.value}
