"""A program that hands its work to berth's Executor."""

import berth
import libcuda


def try_to_take(size):
    return libcuda.error_of(libcuda.plain, libcuda.Driver().use(), size)


def allocate(share):
    with berth.Executor(gpu_mem=f"{share // libcuda.MIB}M") as executor:
        errors = [executor.submit(try_to_take, size).result() for size in (share // 4, share)]
    yield {"errors": errors}
