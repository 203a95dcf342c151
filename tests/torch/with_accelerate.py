"""A rank under accelerate. With the argument `notebook`, it starts the ranks itself."""

import os
import sys

import torch
from accelerate import Accelerator, notebook_launcher
from models import await_file, card, perceptron, report, train


def rank():
    torch.distributed.init_process_group("gloo")
    accelerator = Accelerator()
    train(accelerator.prepare(perceptron()))
    report(rank=accelerator.process_index, card=card(), port=os.environ["MASTER_PORT"])
    await_file("gate")
    accelerator.end_training()


if sys.argv[1:] == ["notebook"]:
    notebook_launcher(rank, num_processes=2, use_port=os.environ["MASTER_PORT"])
else:
    rank()
