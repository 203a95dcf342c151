"""Scripts that set CUDA_VISIBLE_DEVICES themselves run on their lease."""

import pytest
from torch_rig import reports

# Each choice is made in a child that has not started CUDA, which saves importing PyTorch again.
CHOOSE = """
    import os, sys, torch
    from models import card, report

    def cards():
        for device in range(torch.cuda.device_count()):
            with torch.cuda.device(device):
                torch.zeros(1, device="cuda")
                yield card()

    def nvml_card():
        import pynvml
        return pynvml.nvmlDeviceGetIndex(torch.cuda._get_pynvml_handler(0))

    for choice in sys.argv[1:]:
        if os.fork():
            assert os.wait()[1] == 0
            continue
        os.environ["CUDA_VISIBLE_DEVICES"] = choice
        if choice == "unset":
            del os.environ["CUDA_VISIBLE_DEVICES"]
        report(count=torch.cuda.device_count(), cards=list(cards()), nvml=nvml_card())
        os._exit(0)
"""


@pytest.mark.parametrize(
    ("devices", "gets"),
    [
        ("2", {"0": [2], "0,1": [2], "5": [2], "unset": [2], "1,0": [2]}),
        ("2,3", {"0": [2], "1,0": [3, 2], "0,1,2,3": [2, 3], "3": [3], "unset": [2, 3]}),
    ],
)
def test_pytorch_and_nvml_agree_on_the_count_and_the_cards(berth, devices, gets):
    lease = ["--gpus", len(devices.split(",")), "--devices", devices]
    assert reports(berth("run", *lease, "--", *berth.script(CHOOSE), *gets).stdout) == [
        {"count": len(cards), "cards": cards, "nvml": cards[0]} for cards in gets.values()
    ]


def test_ranks_that_each_pick_their_position_get_a_card_each(berth):
    _, script = berth.script("""
        import os
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["LOCAL_RANK"]
        from models import card, report, train
        train()
        report(card=card())
    """)
    torchrun = ["torchrun", "--nproc-per-node", 2, script]
    ranks = reports(berth("run", "--gpus", 2, "--devices", "1,2", "--", *torchrun).stdout)
    assert sorted(rank["card"] for rank in ranks) == [1, 2]
