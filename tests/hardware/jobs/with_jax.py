"""Jobs that use JAX as any script would."""

import time

import jax
import jax.numpy as jnp


def probe():
    yield {"has_gpu": jax.default_backend() == "gpu"}


def context():
    started = time.monotonic()
    matrix = jnp.ones((512, 512))
    (matrix @ matrix).block_until_ready()
    data = (jax.devices()[0].memory_stats() or {}).get("pool_bytes", 0)
    yield {"stage": "after a product", "data": data, "seconds": time.monotonic() - started}


def compute():
    for _ in range(2):
        matrix = jnp.ones((512, 512))
        corner = float((matrix @ matrix)[0, 0])
        yield {"corner": corner, "limit": jax.devices()[0].memory_stats()["bytes_limit"]}


def hold(size):
    yield {"held": jnp.ones(size // 4, jnp.float32).block_until_ready().nbytes}
