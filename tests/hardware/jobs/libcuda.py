"""The driver API through ctypes, and each way in which it gives out memory."""

import ctypes
import struct

MIB = 1 << 20
OUT = None
OUT_OF_MEMORY = 2
PINNED, DEVICE, FLOAT = 1, 1, 0x20
ON_DEVICE = struct.pack("4i16x", PINNED, 0, DEVICE, 0)


class CudaError(Exception):
    pass


class IpcHandle(ctypes.Structure):
    _fields_ = [("words", ctypes.c_uint64 * 8)]


class Driver:
    """`driver.cuMemAlloc_v2(OUT, size)` returns what was put in each OUT, or raises CudaError."""

    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.cuInit(0)

    def __getattr__(self, name):
        def call(*arguments):
            passed, outputs = [], []
            for argument in arguments:
                if argument is OUT:
                    outputs.append(ctypes.c_uint64())
                    passed.append(ctypes.byref(outputs[-1]))
                else:
                    is_number = isinstance(argument, int)
                    passed.append(ctypes.c_uint64(argument) if is_number else argument)
            if result := getattr(self.library, name)(*passed):
                raise CudaError(result, name)
            values = [output.value for output in outputs]
            return values[0] if len(values) == 1 else values

        return call

    def use(self, device=0):
        self.cuCtxSetCurrent(self.cuDevicePrimaryCtxRetain(OUT, device))
        return self

    def free(self):
        return self.cuMemGetInfo_v2(OUT, OUT)[0]

    def capture(self, size):
        """Returns a stream, and a graph that allocates and frees."""
        stream = self.cuStreamCreate(OUT, 1)
        self.cuStreamBeginCapture_v2(stream, 0)
        try:
            self.cuMemFreeAsync(self.cuMemAllocAsync(OUT, size, stream), stream)
        finally:
            graph = self.cuStreamEndCapture(stream, OUT)
        return stream, self.cuGraphInstantiateWithFlags(OUT, graph, 0)


def error_of(function, *arguments):
    try:
        function(*arguments)
    except CudaError as error:
        return error.args[0]
    return 0


# Each of these takes memory, and returns the function that gives it back.


def plain(driver, size):
    address = driver.cuMemAlloc_v2(OUT, size)
    return lambda: driver.cuMemFree_v2(address)


def looked_up(driver, size):
    found = driver.cuGetProcAddress(b"cuMemAlloc", OUT, 3020, 0)
    driver.library.found = ctypes.CFUNCTYPE(ctypes.c_int)(found)
    address = driver.found(OUT, size)
    return lambda: driver.cuMemFree_v2(address)


def pitched(driver, size):
    address, _ = driver.cuMemAllocPitch_v2(OUT, OUT, 4000, size // 4096, 4)
    return lambda: driver.cuMemFree_v2(address)


def managed(driver, size):
    address = driver.cuMemAllocManaged(OUT, size, 1)
    return lambda: driver.cuMemFree_v2(address)


def array(driver, size):
    shape = struct.pack("QQiI", 8192, size // (8192 * 4), FLOAT, 1)
    handle = driver.cuArrayCreate_v2(OUT, shape)
    return lambda: driver.cuArrayDestroy(handle)


def pool(driver, size):
    address = driver.cuMemAllocAsync(OUT, size, 0)
    return lambda: (driver.cuMemFreeAsync(address, 0), driver.cuStreamSynchronize(0))


def virtual(driver, size):
    handle = driver.cuMemCreate(OUT, size, ON_DEVICE, 0)
    address = driver.cuMemAddressReserve(OUT, size, 0, 0, 0)
    driver.cuMemMap(address, size, 0, handle, 0)
    driver.cuMemRelease(handle)
    return lambda: (driver.cuMemUnmap(address, size), driver.cuMemAddressFree(address, size))
