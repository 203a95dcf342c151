"""Tasks for the tests' workers. They allocate GPU memory through the driver's own interface."""

import ctypes
import functools
import os
import time
from pathlib import Path

MIB, GIB = 1 << 20, 1 << 30

kept = []


@functools.cache
def cuda():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    return driver


class Tensor:
    def __init__(self, size):
        self.pointer = ctypes.c_uint64()
        if cuda().cuMemAlloc_v2(ctypes.byref(self.pointer), ctypes.c_size_t(size)) != 0:
            raise MemoryError("CUDA out of memory")

    def __del__(self):
        if self.pointer:
            cuda().cuMemFree_v2(self.pointer)


def use(size):
    Tensor(size)
    return os.getpid()


def leak(size):
    kept.append(Tensor(size))
    return os.getpid()


def leave_in_cycle(size):
    model = [Tensor(size)]
    model.append(model)
    return os.getpid()


def echo(value):
    return value


def await_file(name):
    while not Path(name).exists():
        time.sleep(0.005)


def block(name, gate="gate"):
    """Write this process's pid to a file, and then wait until the test opens the gate."""
    Path(name).write_text(f"{os.getpid()}\n")
    await_file(gate)
    return os.getpid()


def step(action, *arguments):
    """Quick and slow steps share this function, so that the executor puts them in one batch."""
    return action(*arguments)
