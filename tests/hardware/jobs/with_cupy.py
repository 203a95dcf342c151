"""Jobs that use CuPy as any script would."""

import time

import cupy

STEP = 128 << 20


def probe():
    yield {"has_gpu": cupy.cuda.is_available()}


def context():
    started = time.monotonic()
    cupy.zeros(1)
    data = cupy.get_default_memory_pool().total_bytes()
    yield {"stage": "context", "data": data, "seconds": time.monotonic() - started}


def look():
    free, total = cupy.cuda.Device().mem_info
    yield {
        "free": free,
        "totals": [total, cupy.cuda.runtime.getDeviceProperties(0)["totalGlobalMem"]],
    }


def fill(allocator, most):
    if allocator == "async":
        cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    elif allocator == "managed":
        cupy.cuda.set_allocator(cupy.cuda.MemoryPool(cupy.cuda.malloc_managed).malloc)
    for _ in range(2):
        held, refused = [], False
        try:
            while len(held) * STEP < most:
                held.append(cupy.zeros(STEP, cupy.uint8))
        except cupy.cuda.memory.OutOfMemoryError:
            refused = True
        cupy.cuda.Device().synchronize()
        yield {"held": len(held) * STEP, "refused": refused}
        held.clear()
