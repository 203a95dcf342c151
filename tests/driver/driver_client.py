"""A CUDA program that makes whatever driver calls arrive on stdin, so that a test can be one.

Its argument is the route by which it finds functions; see ROUTES in driver_rig.py.
"""

import ctypes
import os
import pickle
import re
import sys

# The version at which each suffixed function that the tests call arrived.
VERSIONS = {
    "cuCtxCreate_v3": 11040,
    "cuCtxCreate_v4": 12050,
    "cuCtxDestroy": 2000,
    "cuCtxDestroy_v2": 4000,
    "cuCtxPopCurrent_v2": 4000,
    "cuDevicePrimaryCtxRelease_v2": 11000,
    "cuDevicePrimaryCtxReset_v2": 11000,
    "cuDevicePrimaryCtxRelease": 7000,
    "cuDevicePrimaryCtxReset": 7000,
    "cuGraphAddNode_v3": 13040,
    "cuGraphAddNode_v2": 12030,
    "cuGraphAddNode": 12020,
    "cuIpcOpenMemHandle_v2": 11000,
    "cuMemGetDefaultMemPool": 13000,
    "cuMemGetMemPool": 13000,
    "cuMemSetMemPool": 13000,
    "cuStreamBeginCapture_v2": 10010,
}
FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int)


class IpcHandle(ctypes.Structure):
    _fields_ = [("words", ctypes.c_uint64 * 8)]


def look_up(finder, symbol, flags):
    version = VERSIONS.get(symbol, 3020 if symbol.endswith("_v2") else 12000)
    found = ctypes.c_void_p()
    name = re.sub(r"_v\d$", "", symbol).encode()
    assert finder(name, ctypes.byref(found), version, ctypes.c_uint64(flags), None) == 0
    return FUNCTION(found.value)


def resolver(route):
    if route == "global":
        ctypes.CDLL("libcuda.so.1", mode=os.RTLD_GLOBAL)
        return ctypes.CDLL(None).__getattr__
    driver = ctypes.CDLL("libcuda.so" if route == "unversioned" else "libcuda.so.1")
    if route in ("dlsym", "unversioned"):
        return driver.__getattr__
    finder = driver.cuGetProcAddress if route == "proc" else driver.cuGetProcAddress_v2
    if route == "proc_itself":
        finder = look_up(finder, "cuGetProcAddress", 0)
    return lambda symbol: look_up(finder, symbol, 2 if route == "per_thread" else 0)


def call(function, arguments):
    """None is a word for the driver to fill; bytes are passed by address, a tuple by value."""
    passed, outputs = [], []
    for argument in arguments:
        if argument is None:
            outputs.append(ctypes.c_uint64())
            passed.append(ctypes.byref(outputs[-1]))
        elif isinstance(argument, bytearray):
            outputs.append(ctypes.create_string_buffer(bytes(argument), len(argument)))
            passed.append(outputs[-1])
        elif isinstance(argument, tuple):
            passed.append(IpcHandle.from_buffer_copy(*argument))
        else:
            passed.append(argument if isinstance(argument, bytes) else ctypes.c_uint64(argument))
    result = function(*passed)
    return result, [getattr(output, "raw", output.value) for output in outputs]


def main():
    resolve = resolver(sys.argv[1])
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        answer = eval(*arguments) if name == "eval" else call(resolve(name), arguments)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
