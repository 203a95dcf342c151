"""Scripts that choose their own GPUs: CUDA and NVML must agree on the count and the cards."""

import pytest
from driver_rig import UUIDS

# Counts as PyTorch does, by Python's copy of the environment and NVML, before and after cuInit.
SCRIPT = """
import ctypes as c, itertools, json, os
asked = {asked!r}
if asked is not None:
    os.environ["CUDA_VISIBLE_DEVICES"] = asked
indices = range(64) if asked is None else [int(index) for index in asked.split(",")]
nvml, cuda, count = c.CDLL("libnvidia-ml.so.1"), c.CDLL("libcuda.so.1"), c.c_int()

def card(index):
    handle, uuid = c.c_void_p(), c.create_string_buffer(96)
    assert nvml.nvmlDeviceGetHandleByIndex_v2(index, c.byref(handle)) == 0
    nvml.nvmlDeviceGetUUID(handle, uuid, 96)
    return uuid.value.decode()[4:12]

def by_nvml():
    if nvml.nvmlInit() or nvml.nvmlDeviceGetCount_v2(c.byref(count)):
        return None
    every = [card(index) for index in range(count.value)]
    return [every[index] for index in itertools.takewhile(lambda i: i < len(every), indices)]

def by_cuda():
    uuid = c.create_string_buffer(16)
    assert cuda.cuInit(0) == cuda.cuDeviceGetCount(c.byref(count)) == 0
    return [cuda.cuDeviceGetUuid_v2(uuid, i) or uuid.raw[:4].hex() for i in range(count.value)]

print(json.dumps([by_nvml(), by_cuda(), by_nvml()]))
"""


def cards_seen(machine, leased, asked):
    machine.spec = "4x24G"
    source = SCRIPT.format(asked=asked)
    views = machine.python(source, under=machine.lease("count"), BERTH_VISIBLE_DEVICES=leased)
    known = [uuid[4:12] for uuid in UUIDS]
    return [view and [known.index(card) for card in view] for view in views]


@pytest.mark.parametrize(
    ("leased", "asked", "gets"),
    [
        ("2", "0", [2]),
        ("2", "0,1", [2]),
        ("0", "0,1,2,3", [0]),
        ("2", "5", [2]),
        ("2", None, [2]),
        ("2", "2,3", [2]),
        ("2,3", "1,0", [3, 2]),
        ("2,3", "0,1,2,3", [2, 3]),
        ("2,3", "4,5,6,7", [2, 3]),
        ("2,3", "5", [3]),
        ("1,3", "2", [1]),
        ("1,2", "0", [2]),
        ("1,2", "1", [1]),
        ("1,2", "2", [2]),
        (f"{UUIDS[3]},{UUIDS[1]}", "0,1,2", [3, 1]),
    ],
)
def test_nvml_and_cuda_agree(machine, leased, asked, gets):
    assert cards_seen(machine, leased, asked) == [gets] * 3


def test_nvml_gives_no_count_where_none_would_agree(machine):
    assert cards_seen(machine, "2", "1,0") == [None, [2], None]


@pytest.mark.parametrize("leased", ["1,2", "0,2,3", "1,2,3", "1,3", "0,1,2,3"])
def test_ranks_get_a_card_each_whether_they_pick_by_position_or_by_index(machine, leased):
    gpus = [int(index) for index in leased.split(",")]
    for picks in (range(len(gpus)), gpus):
        assert sorted(cards_seen(machine, leased, str(pick))[1][0] for pick in picks) == gpus


def test_nvml_lists_the_whole_machine_where_nothing_is_overridden(machine):
    lease = {"CUDA_VISIBLE_DEVICES": "1", "BERTH_VISIBLE_DEVICES": "1"}
    cards = machine.survey(under=machine.lease("count"), **lease)
    assert [card["uuid"] for card in cards] == UUIDS[:2]
