"""What the tests have workers do. GPU memory is taken through the driver's own interface."""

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
    """Say that we have begun, by writing our pid to a file, and then wait at the rig's gate."""
    Path(name).write_text(f"{os.getpid()}\n")
    await_file(gate)
    return os.getpid()


def step(action, *arguments):
    """One function for quick and slow work alike, so that both travel in one batch."""
    return action(*arguments)
