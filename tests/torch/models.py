"""What the tests' jobs do with PyTorch. The tests themselves never import it."""

import json
import os
import time
from pathlib import Path

import torch
from torch import nn

GIB = 1 << 30


def block(gib):
    return torch.empty(int(gib * GIB), dtype=torch.uint8, device="cuda")


def fits(gib):
    try:
        block(gib)
    except torch.OutOfMemoryError:
        return False
    return True


def perceptron():
    """Its activations take about 64 KiB for each row of a batch."""
    return nn.Sequential(nn.Linear(64, 4096), nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU())


def train(model=None, batch_size=64):
    """Take two steps in mixed precision, and return the process's id."""
    model = model or perceptron().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(2):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(torch.randn(batch_size, 64, device="cuda")).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return os.getpid()


def card():
    """The index in the machine of the GPU in use, by the simulator's PCI addresses."""
    return torch.cuda.get_device_properties().pci_bus_id - 1


def report(**facts):
    """Print a line for torch_rig.reports, in one write so that the lines of ranks do not mix."""
    os.write(1, f"\nreport {json.dumps(facts)}\n".encode())


def await_file(name):
    while not Path(name).exists():
        time.sleep(0.01)
