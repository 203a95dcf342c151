"""Jobs that use PyTorch as any script would."""

import os
import struct
import time
from pathlib import Path

import torch
import torch.distributed
import torch.multiprocessing

STEP = 128 << 20
LAUNCH_COUNT_OFFSET = 139952  # see src/ledger/ledger_file.h


def block(size, device="cuda"):
    return torch.ones(size, dtype=torch.uint8, device=device)


def probe():
    yield {"has_gpu": torch.cuda.is_available()}


def look():
    free, total = torch.cuda.mem_get_info()
    yield {"free": free, "totals": [total, torch.cuda.get_device_properties(0).total_memory]}


def fill(most):
    for _ in range(2):
        held, refused = [], False
        try:
            while len(held) * STEP < most:
                held.append(block(STEP))
        except torch.cuda.OutOfMemoryError:
            refused = True
        torch.cuda.synchronize()
        yield {"held": len(held) * STEP, "refused": refused}
        held.clear()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def hold(size):
    yield {"held": block(size).numel()}


def ragged(smallest, largest, gate):
    """Needs one block at a time, but each is too large for any in the cache."""
    block(smallest)
    while not os.path.exists(gate):
        time.sleep(0.05)
    for size in range(smallest, largest + 1, 32 << 20):
        block(size)
    yield {"reserved": torch.cuda.max_memory_reserved()}


def train():
    torch.manual_seed(0)
    layers = torch.nn.Conv1d(4, 32, 3), torch.nn.Flatten(), torch.nn.Linear(32 * 14, 1)
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs, losses = torch.randn(256, 4, 16, device="cuda"), []
    for _ in range(30):
        loss = (model(inputs) - inputs[:, 0, :1]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    yield {"losses": losses}


def launches():
    ledger = Path(os.environ["BERTH_LEDGER"].split(":")[0])
    return struct.unpack_from("Q", ledger.read_bytes(), LAUNCH_COUNT_OFFSET)[0]


def count_launches(kind, calls):
    """Reports how many launches the guard counts for that many calls."""
    matrix, images = torch.ones(256, 256, device="cuda"), torch.ones(8, 8, 32, 32, device="cuda")
    convolution = torch.nn.Conv2d(8, 8, 3, bias=False).cuda()
    call = {
        "own kernel": matrix.neg_,
        "cuBLAS": lambda: matrix @ matrix,
        "cuDNN": lambda: convolution(images),
    }[kind]
    call()  # the first call also sets the library up
    before = launches()
    for _ in range(calls):
        call()
    yield {"launches": launches() - before}


def replay_graph():
    source, graph, sums = torch.ones(1 << 24, device="cuda"), torch.cuda.CUDAGraph(), []
    source * 2 + 1  # loads the kernels, which a capture cannot
    with torch.cuda.graph(graph):
        result = source * 2 + 1
    for value in (1, 2, 3):
        source.fill_(value)
        graph.replay()
        sums.append(result[-1].item())
    yield {"results": sums}


def add_one(rank, tensor):
    tensor.add_(1)
    torch.cuda.synchronize()


def share_by_ipc(size):
    tensor = block(size)
    torch.cuda.synchronize()
    torch.multiprocessing.spawn(add_one, (tensor,))
    yield {"ends": [tensor[0].item(), tensor[-1].item()]}


def reduce(rank, count, results):
    torch.cuda.set_device(rank)
    address = f"tcp://127.0.0.1:{os.environ['MASTER_PORT']}"
    torch.distributed.init_process_group("nccl", address, rank=rank, world_size=count)
    tensor = torch.full((1 << 22,), rank + 1.0, device="cuda")
    torch.distributed.all_reduce(tensor)
    results.put(tensor[-1].item())
    torch.distributed.destroy_process_group()


def all_reduce():
    count = torch.cuda.device_count()
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    torch.multiprocessing.spawn(reduce, (count, results), nprocs=count)
    yield {"sums": [results.get() for _ in range(count)]}
