"""Jobs that train the model of examples/train_torch.py, and time it."""

import sys
import time
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).parents[3] / "examples"))
import train_torch

WARM_UP_STEPS = 10


def make_step(batch_size):
    model = train_torch.build_model().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    generator = torch.Generator("cuda")

    def step():
        images, labels = train_torch.draw_batch(batch_size, generator)
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # waits for the GPU, as a script that logs its loss does

    return step


def context():
    def stage(name):
        torch.cuda.synchronize()
        seconds = time.monotonic() - started
        return {"stage": name, "data": torch.cuda.memory_reserved(), "seconds": seconds}

    started = time.monotonic()
    yield stage("context")
    started = time.monotonic()
    make_step(16)()
    yield stage("after a training step")


def timed(batch_size, milliseconds, times):
    """Reports the card that it sees. Each time that it is resumed, it trains for this long."""
    step = make_step(batch_size)
    for _ in range(WARM_UP_STEPS):
        step()
    yield {"total": torch.cuda.mem_get_info()[1]}
    for _ in range(times):
        started, steps = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < milliseconds / 1000:
            step()
            steps += 1
        yield {"steps_per_second": steps / seconds}
