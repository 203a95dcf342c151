"""python frameworks.py NAME FITS TOO_MUCH: a job of the self-test, under the user's own Python.

It has the framework hold FITS bytes and then ask for TOO_MUCH, and sends one line of JSON to the
self-test's socket. That Python may be older than the one that berth's package needs.
"""

import importlib.util
import json
import os
import socket
import sys
from typing import Any, Callable, Dict  # noqa: UP035

Allocator = Callable[[int], object]
Answer = Dict[str, Any]  # noqa: UP006


class NoGpuSupport(Exception):
    """The framework is a build for the CPU."""


def start_torch(torch: Any) -> Allocator:
    if not torch.version.cuda:
        raise NoGpuSupport

    def allocate(size: int) -> object:
        tensor = torch.ones(size // 4, dtype=torch.float32, device="cuda")
        torch.cuda.synchronize()
        return tensor

    return allocate


def start_jax(jax: Any) -> Allocator:
    if not any(map(importlib.util.find_spec, ("jax_plugins", "jaxlib.cuda"))):
        raise NoGpuSupport
    jax.config.update("jax_platforms", "cuda")
    numpy = importlib.import_module("jax.numpy")
    return lambda size: numpy.ones(size // 4, "float32").block_until_ready()


def start_cupy(cupy: Any) -> Allocator:
    # Zeros need no kernel, and so no compiler.
    return lambda size: cupy.zeros(size // 4, "float32")


def is_refusal(error: Exception) -> bool:
    return "out of memory" in str(error).lower() or "RESOURCE_EXHAUSTED" in str(error)


def try_framework(name: str, fits: int, too_much: int, answer: Answer) -> None:
    module = importlib.import_module(name)
    answer["version"] = str(module.__version__)
    allocate = {"torch": start_torch, "jax": start_jax, "cupy": start_cupy}[name](module)
    held = [allocate(fits)]
    try:
        if too_much:
            held.append(allocate(too_much))
    except Exception as error:
        if not is_refusal(error):
            raise
        answer["refused"] = True


def main() -> None:
    name = sys.argv[1]
    answer: Answer = {}
    with socket.socket(socket.AF_UNIX) as channel:
        channel.connect(os.environ["BERTH_SELFTEST_SOCKET"])
        try:
            if importlib.util.find_spec(name):
                try_framework(name, int(sys.argv[2]), int(sys.argv[3]), answer)
            else:
                answer["absent"] = True
        except NoGpuSupport:
            answer["cpu_only"] = True
        except Exception as error:
            answer["out_of_memory"] = is_refusal(error)
            lines = str(error).strip().splitlines() or [""]
            answer["error"] = f"{type(error).__name__}: {lines[0][:200]}"
        channel.sendall(json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    main()
