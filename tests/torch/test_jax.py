"""JAX's CUDA build, which runs on the same stand-ins as PyTorch."""

import sys
from pathlib import Path

import pytest
from rig import CONTEXT, GIB, REPO
from torch_rig import reports

JAX = Path(sys.prefix) / "jax"

TRAIN = """
    import json, jax, jax.numpy as jnp

    def loss(weights, rows):
        for matrix in weights:
            rows = jax.nn.relu(rows @ matrix)
        return rows.mean()

    @jax.jit
    def step(weights, rows):
        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, jax.grad(loss)(weights, rows))

    weights = [jnp.ones((1024, 1024))] * 3
    for _ in range(2):
        weights = jax.block_until_ready(step(weights, jnp.ones((65536, 1024))))
    [device] = jax.devices("gpu")
    print("report", json.dumps(device.memory_stats()))
"""


@pytest.fixture
def berth(berth):
    assert JAX.exists(), f"{JAX} is missing; run `make test-torch`"
    berth.env["PYTHONPATH"] = f"{REPO}/tests/wrappers:{JAX}"  # for its sitecustomize.py
    return berth


def train(berth, lease):
    job = berth.finish(berth.submit("--gpu-mem", lease, "--", *berth.script(TRAIN)))
    assert job["state"] == "done", berth.log(job["id"])
    return job, *reports(berth.log(job["id"]))


def test_its_pool_is_most_of_a_share(berth):
    job, memory = train(berth, "8G")
    assert 6.5 * GIB < memory["pool_bytes"] <= 8 * GIB - CONTEXT
    assert job["gpu_mem_peak"] >= memory["pool_bytes"] + CONTEXT and job["refusals"] == 0


def test_under_auto_its_pool_grows_with_its_need(berth):
    job, memory = train(berth, "auto")
    assert memory["bytes_limit"] > 17 * GIB
    assert GIB < memory["peak_bytes_in_use"] < job["gpu_mem_peak"] < 6 * GIB
