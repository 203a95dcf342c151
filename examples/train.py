"""Fit a small model, as a training script would: it knows nothing of berth.

The model predicts the next value of a noisy wave from the last `--window` values. The arithmetic
runs on the CPU, so that the example needs no package. If there is a CUDA driver, the training data
and a working buffer are held on the GPU, and each epoch's data is read back from there.
"""

import argparse
import array
import ctypes
import math
import random
import sys
import time

MIB = 1 << 20


class Gpu:
    """The little of CUDA's driver API that the example needs."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: object) -> None:
        if error := getattr(self.driver, name)(*arguments):
            raise RuntimeError("out of GPU memory" if error == 2 else f"{name}: error {error}")

    def allocate(self, size: int) -> ctypes.c_uint64:
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        return address

    def upload(self, data: bytes) -> ctypes.c_uint64:
        address = self.allocate(len(data))
        self.call("cuMemcpyHtoD_v2", address, data, ctypes.c_size_t(len(data)))
        return address

    def download(self, address: ctypes.c_uint64, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, address, ctypes.c_size_t(size))
        return data.raw


def find_gpu() -> Gpu | None:
    try:
        return Gpu()
    except (OSError, RuntimeError) as problem:
        print(f"training without a GPU ({problem})", file=sys.stderr)
        return None


def run_epoch(weights: list[float], series: "array.array[float]", rate: float) -> float:
    """One pass of normalised least mean squares. Returns the mean squared error."""
    window, total = len(weights), 0.0
    for at in range(window, len(series)):
        past = series[at - window : at]
        error = series[at] - sum(w * x for w, x in zip(weights, past, strict=True))
        total += error * error
        step = rate * error / window
        weights[:] = [w + step * x for w, x in zip(weights, past, strict=True)]
    return total / (len(series) - window)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lr", type=float, default=0.02)
    parser.add_argument("--epochs", type=int, default=8)
    options = parser.parse_args()

    noise = random.Random(options.seed)
    times = range(options.window + 400)
    wave = (math.sin(t / 7) + math.sin(t / 45) + noise.gauss(0, 0.2) for t in times)
    data = array.array("d", wave).tobytes()
    if gpu := find_gpu():
        gpu.allocate(options.window * 4 * MIB)  # where a real model would keep its activations
        address = gpu.upload(data)

    weights = [0.0] * options.window
    for epoch in range(1, options.epochs + 1):
        series = array.array("d", gpu.download(address, len(data)) if gpu else data)
        print(f"epoch: {epoch} loss: {run_epoch(weights, series, options.lr):.5f}")
        time.sleep(0.15)  # long enough to watch


if __name__ == "__main__":
    main()
