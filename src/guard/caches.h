/*
 * Pools and graph memory. The driver grows and shrinks these by rules of its own, so they are
 * charged for what it says they hold, and not allocation by allocation.
 */
#pragma once

#include "guard/gpu.h"

/* Stands for a GPU's graph memory where a pool could be named. */
#define GRAPH_CACHE ((const void *)1)

struct pool {
    CUmemoryPool handle;
    struct gpu *gpu;
    uint64_t charged;       /* under the GPU's lock */
    _Atomic uint64_t used;  /* by allocations not yet freed */
    _Atomic int references; /* those allocations, and the handle until it is destroyed */
    struct pool *next;
};

/* The callers of these six hold the GPU's lock. */
CUmemoryPool pool_current(struct gpu *gpu); /* NULL if the driver will not say */
struct pool *pool_find(struct gpu *gpu, CUmemoryPool handle);
struct pool *pool_add(struct gpu *gpu, CUmemoryPool handle);
void pool_unlink(struct pool *pool);

/* What the driver says they hold, or what they are charged for if it will not say. */
uint64_t pool_reserved(const struct pool *pool);
uint64_t graphs_reserved(const struct gpu *gpu);

/* Call after anything that may have changed which pool is a GPU's current one. */
void pools_forget_current(void);

/* Drops a reference. The driver keeps a destroyed pool's memory until the last is gone. */
void pool_release(struct pool *pool, uint64_t bytes);

/* Refunds what the driver has taken back on any GPU. Skips one that another thread is busy with. */
void caches_refresh(void);

/*
 * Has the driver take back what is idle in every cache but `spared`, and refunds it. Outside a
 * capture it first waits for the GPU, as frees that are still queued would not count.
 */
void caches_trim(struct gpu *gpu, const void *except);
