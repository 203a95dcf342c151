"""What the simulated driver does on streams, and with pinned memory, as JAX and PyTorch use it."""

import pytest
from driver_rig import GIB, MIB, OUT

INVALID_VALUE, NOT_READY, ALREADY_REGISTERED, NOT_REGISTERED, CAPTURING = 1, 600, 712, 713, 900
INVALID_HANDLE, NOT_SUPPORTED = 400, 801
DISABLE_TIMING = 2
MEMORY_TYPE, DEVICE_ORDINAL = 2, 9
HOST, DEVICE = 1, 2


@pytest.fixture
def job(machine):
    return machine.job().use()


def evaluate(job, expression):
    return job.call("eval", expression)


def spin(job, stream, seconds):
    kernel = job.cuModuleGetFunction(OUT, job.cuModuleLoadFatBinary(OUT, b""), b"spin")
    length = job.cuMemHostAlloc(OUT, 8, 0)
    evaluate(job, f"ctypes.memmove({length}, {int(seconds * 1e9).to_bytes(8, 'little')}, 8)")
    job.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, length.to_bytes(8, "little"), 0)


def test_copies_and_fills_on_a_stream_move_real_bytes(job):
    stream = job.cuStreamCreateWithPriority(OUT, 0, -1)
    first, second, size = job.alloc(MIB), job.alloc(MIB), 10_000  # over two pieces of a copy
    job.cuMemsetD32Async(first, 0x64636261, size // 4, stream)
    job.cuMemsetD8Async(first + 4, ord("x"), 2, stream)
    job.cuMemcpyHtoDAsync_v2(first + size - 3, b"end", 3, stream)
    job.cuMemcpyDtoDAsync_v2(second, first, size, stream)
    expected = b"abcdxxcd" + b"abcd" * (size // 4 - 3) + b"aend\0"
    assert job.cuMemcpyDtoHAsync_v2(bytearray(size + 1), second, size + 1, stream) == expected
    assert job.result("cuMemcpyDtoDAsync_v2", second + 1, first, MIB, stream) == INVALID_VALUE
    assert job.result("cuMemsetD32Async", first + 1, 1, 1, stream) == INVALID_VALUE


def test_a_capture_copies_nothing_and_cannot_be_polled(job):
    stream, block = job.cuStreamCreate(OUT, 0), job.alloc(MIB)
    job.cuStreamBeginCapture_v2(stream, 2)
    job.cuMemcpyHtoDAsync_v2(block, b"no", 2, stream)
    assert job.result("cuStreamQuery", stream) == CAPTURING
    job.cuStreamEndCapture(stream, OUT)
    assert job.cuMemcpyDtoH_v2(bytearray(2), block, 2) == b"\0\0"


@pytest.mark.parametrize("query", ["cuStreamQuery", "cuEventQuery"])
def test_a_program_that_only_polls_sees_its_work_end(job, query):
    stream, event = job.cuStreamCreate(OUT, 0), job.cuEventCreate(OUT, 0)
    spin(job, stream, 0.02)
    job.cuEventRecord(event, stream)
    job.cuStreamWaitEvent(0, event, 0)
    answers = [job.result(query, stream if query == "cuStreamQuery" else event) for _ in range(6)]
    assert answers == [NOT_READY] * 4 + [0] * 2  # each query lets 4 ms of work pass


def test_a_host_function_runs_after_the_work_before_it(job):
    stream, clock = job.cuStreamCreate(OUT, 0), job.cuMemHostAlloc(OUT, 16, 0)
    time = evaluate(job, "ctypes.cast(ctypes.CDLL(None).time, ctypes.c_void_p).value")
    spin(job, stream, 0.02)
    job.cuLaunchHostFunc(stream, time, clock)
    assert evaluate(job, f"ctypes.c_int64.from_address({clock}).value") > 0
    assert job.result("cuStreamQuery", stream) == 0


def test_pinned_memory_costs_the_card_nothing(job):
    before = job.info()
    pinned = job.cuMemHostAlloc(OUT, GIB, 0)
    assert job.info() == before
    assert job.cuPointerGetAttribute(OUT, MEMORY_TYPE, pinned + MIB) == HOST
    assert job.result("cuMemHostUnregister", pinned) == NOT_REGISTERED
    job.cuMemFreeHost(pinned)
    assert job.result("cuMemFreeHost", pinned) == INVALID_VALUE


def test_registered_memory_stays_the_programs_own(job):
    own = evaluate(job, "ctypes.CFUNCTYPE(ctypes.c_void_p)(('malloc', ctypes.CDLL(None)))(4096)")
    job.cuMemHostRegister_v2(own, 4096, 0)
    assert job.result("cuMemHostRegister_v2", own + 8, 8, 0) == ALREADY_REGISTERED
    assert job.result("cuMemFreeHost", own) == INVALID_VALUE
    job.cuMemHostUnregister(own)
    assert job.result("cuPointerGetAttribute", OUT, MEMORY_TYPE, own) == INVALID_VALUE
    assert evaluate(job, f"len(ctypes.string_at({own}, 4096))") == 4096


def test_an_address_tells_its_device(machine):
    machine.spec = "2x24G"
    job = machine.job().use(1)
    block = job.alloc(MIB)
    assert job.cuPointerGetAttribute(OUT, MEMORY_TYPE, block + 5) == DEVICE
    assert job.cuPointerGetAttribute(OUT, DEVICE_ORDINAL, block + 5) == 1


def test_elapsed_time_needs_two_timed_events_that_have_been_reached(job):
    start, end, unrecorded = (job.cuEventCreate(OUT, 0) for _ in range(3))
    untimed = job.cuEventCreate(OUT, DISABLE_TIMING)
    for event in start, untimed:
        job.cuEventRecord(event, 0)
    spin(job, 0, 3600)
    job.cuEventRecord(end, 0)
    results = [
        job.result("cuEventElapsedTime", OUT, start, to) for to in (end, untimed, unrecorded)
    ]
    assert results == [NOT_READY, INVALID_HANDLE, INVALID_HANDLE]


def test_a_function_that_is_not_simulated_says_so(job):
    assert job.result("cuTexObjectDestroy", 1) == NOT_SUPPORTED
