"""Jobs that run without the guard, and measure by the card's own count of free memory."""

import ctypes
import os

import libcuda
from libcuda import MIB, ON_DEVICE, OUT, Driver, error_of

from driver import listed_for_us

POOL_RELEASE_THRESHOLD, POOL_RESERVED, GRAPH_RESERVED = 4, 5, 2
LEGACY_STREAM = 1


class Meter(Driver):
    def __init__(self):
        super().__init__()
        self.use()
        self.start = self.free()

    def taken(self):
        return self.start - self.free()


def cost(kind, size):
    meter = Meter()
    give_back = getattr(libcuda, kind)(meter, size)
    held = meter.taken()
    give_back()
    yield {"held": held, "after": meter.taken()}


def pool(size):
    meter = Meter()
    handle = meter.cuDeviceGetMemPool(OUT, 0)
    address = meter.cuMemAllocAsync(OUT, size, 0)
    said = meter.cuMemPoolGetAttribute(handle, POOL_RESERVED, OUT)
    taken = meter.taken()
    meter.cuMemFreeAsync(address, 0)
    meter.cuStreamSynchronize(0)
    after = meter.cuMemPoolGetAttribute(handle, POOL_RESERVED, OUT)
    yield {"said": said, "taken": taken, "after": after}


def graph(size):
    def reserved():
        return meter.cuDeviceGetGraphMemAttribute(0, GRAPH_RESERVED, OUT)

    meter = Meter()
    stream, executable = meter.capture(size)
    sizes = {"instantiated": reserved()}
    meter.cuGraphUpload(executable, stream)
    sizes["uploaded"] = reserved()
    meter.cuDeviceGraphMemTrim(0)
    sizes["trimmed"] = reserved()
    meter.cuGraphLaunch(executable, stream)
    meter.cuStreamSynchronize(stream)
    yield sizes | {"launched": reserved(), "taken": meter.taken()}


def handles():
    driver, size = Driver().use(), 32 * MIB
    first = driver.cuMemCreate(OUT, size, ON_DEVICE, 0)
    address = driver.cuMemAddressReserve(OUT, size, 0, 0, 0)
    driver.cuMemMap(address, size, 0, first, 0)
    driver.cuMemRelease(first)
    second = driver.cuMemCreate(OUT, size, ON_DEVICE, 0)
    retained = driver.cuMemRetainAllocationHandle(OUT, address + MIB)
    yield {"first": first, "second": second, "retained": retained}


def context(size):
    meter = Meter()
    made = meter.cuCtxCreate_v2(OUT, 0, 0)
    empty = meter.taken()
    libcuda.plain(meter, size)
    libcuda.virtual(meter, size)
    meter.cuCtxDestroy_v2(made)
    yield {"empty": empty, "after": meter.use().taken()}


def primary_context():
    driver, states = Driver().use().use(), []
    for _ in range(2):
        driver.cuDevicePrimaryCtxRelease_v2(0)
        states.append(driver.cuDevicePrimaryCtxGetState(0, OUT, OUT)[1])
    yield {"active": states}


def reset():
    driver = Driver().use()
    driver.cuDevicePrimaryCtxReset_v2(0)
    before = error_of(libcuda.plain, driver, MIB)
    yield {"before": before, "after": error_of(libcuda.plain, driver.use(), MIB)}


def capture_legacy_stream():
    driver = Driver().use()
    yield {"errors": [error_of(driver.cuStreamBeginCapture_v2, it, 0) for it in (0, LEGACY_STREAM)]}


def fork():
    driver = Driver().use()
    if (child := os.fork()) == 0:
        os._exit(error_of(libcuda.plain, driver, MIB) != 0)
    yield {"refused": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1}


def rounding(size):
    meter, count = Meter(), 256
    for _ in range(count):
        libcuda.plain(meter, size)
    yield {"each": meter.taken() / count}


def trim(size):
    def trimmed():
        driver.cuMemPoolTrimTo(handle, 0)
        return driver.cuMemPoolGetAttribute(handle, POOL_RESERVED, OUT)

    driver = Driver().use()
    handle, stream = driver.cuDeviceGetMemPool(OUT, 0), driver.cuStreamCreate(OUT, 1)
    keep_all = ctypes.byref(ctypes.c_uint64(2**64 - 1))  # as PyTorch sets it
    driver.cuMemPoolSetAttribute(handle, POOL_RELEASE_THRESHOLD, keep_all)
    address = driver.cuMemAllocAsync(OUT, size, stream)
    sizes = {"held": trimmed()}
    driver.cuMemFreeAsync(address, stream)
    sizes["trimmed_before_synchronising"] = trimmed()
    driver.cuStreamSynchronize(stream)
    yield sizes | {"trimmed_after": trimmed()}


def managed(size):
    driver = Driver().use()
    driver.cuMemsetD8_v2(driver.cuMemAlloc_v2(OUT, MIB), 0, MIB)  # loads the kernel that clears
    yield {"listed": listed_for_us(driver)}
    driver.cuMemsetD8_v2(driver.cuMemAllocManaged(OUT, size, 1), 0, size)  # moves it to the card
    driver.cuCtxSynchronize()
    yield {"listed": listed_for_us(driver)}


def oversubscribe(size):
    yield {"error": error_of(libcuda.managed, Driver().use(), size)}
