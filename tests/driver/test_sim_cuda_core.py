"""NVIDIA's cuda.core package, unchanged, on the simulator and under the guard."""

import importlib.util

import pytest
from driver_rig import GIB, UUIDS

pytestmark = pytest.mark.skipif(
    not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.core")),
    reason="cuda-core is not installed",
)

PRELUDE = """
import json, warnings, numpy
from cuda import core
warnings.simplefilter("error")
device = core.Device(0)
device.set_current()
stream = device.create_stream()
"""


def test_a_device_and_its_streams_describe_themselves(machine):
    source = """
urgent = device.create_stream(options=core.StreamOptions(nonblocking=False, priority=-2))
urgent.wait(stream)
device.sync()
properties = device.properties
assert all(getattr(properties, name) is not None for name in dir(properties) if name[0] != "_")
streams = [[each.is_nonblocking, each.priority] for each in (stream, urgent)]
print(json.dumps(["GPU-" + device.uuid, device.arch, properties.multiprocessor_count, streams]))
"""
    assert machine.python(PRELUDE + source) == [UUIDS[0], "80", 108, [[True, 0], [False, -2]]]


def test_buffers_carry_bytes_and_know_where_they_are(machine):
    source = """
first, second = (device.allocate(4, stream=stream) for _ in range(2))
host, copy = (core.LegacyPinnedMemoryResource().allocate(4) for _ in range(2))
seen = []
numpy.from_dlpack(host)[:] = list(b"wxyz")
for write, source in (first.fill, b"ab"), (first.copy_from, host):
    write(source, stream=stream)
    first.copy_to(second, stream=stream).copy_to(copy, stream=stream)
    stream.sync()
    seen.append(numpy.from_dlpack(copy).tobytes().decode())
plain = numpy.zeros(4)
for address in (first.handle, host.handle, plain.ctypes.data):
    foreign = core.Buffer.from_handle(address, 4)
    seen.append([foreign.is_device_accessible, foreign.is_host_accessible])
print(json.dumps(seen))
"""
    places = [[True, False], [True, True], [False, True]]
    assert machine.python(PRELUDE + source) == ["abab", "wxyz", *places]


def test_events_time_a_kernel(machine):
    source = """
kernel = core.ObjectCode.from_cubin(b"unread").get_kernel("spin")
timed = core.EventOptions(timing_enabled=True)
start = stream.record(options=timed)
core.launch(stream, core.LaunchConfig(grid=1, block=1), kernel, numpy.uint64(200_000_000))
end = stream.record(options=timed)
end.sync()
print(end - start)
"""
    assert 200 <= machine.python(PRELUDE + source) < 2000


def test_it_is_held_to_a_share(machine):
    source = f"""
held = []
try:
    while True:
        held.append(device.allocate({GIB}, stream=stream))
except Exception as error:
    print(json.dumps([len(held), "CUDA_ERROR_OUT_OF_MEMORY" in str(error)]))
"""
    assert machine.python(PRELUDE + source, under=machine.lease("fixed", 4 * GIB)) == [3, True]
