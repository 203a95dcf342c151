/*
 * The driver's caches: memory pools and graph memory. The driver grows and shrinks them by its own
 * rules, so the guard charges the size that it reports, and not each allocation.
 */
#pragma once

#include "guard/gpu.h"

/* Identifies a GPU's graph memory in arguments that otherwise take a pool. */
#define GRAPH_CACHE ((const void *)1)

struct pool {
    CUmemoryPool handle;
    struct gpu *gpu;
    uint64_t charged;       /* protected by the GPU's lock */
    _Atomic uint64_t used;  /* by allocations not yet freed */
    _Atomic int references; /* one for each live allocation, and one for the handle */
    struct pool *next;
};

/* The next six functions require the GPU's lock. */
CUmemoryPool pool_current(struct gpu *gpu); /* NULL if the driver's query fails */
struct pool *pool_find(struct gpu *gpu, CUmemoryPool handle);
struct pool *pool_add(struct gpu *gpu, CUmemoryPool handle);
void pool_unlink(struct pool *pool);

/* These return the size that the driver reports, or the charged size if the query fails. */
uint64_t pool_reserved(const struct pool *pool);
uint64_t graphs_reserved(const struct gpu *gpu);

/* Call this after any call that may have changed a GPU's current pool. */
void pools_forget_current(void);

/* Drops a reference. The driver keeps a destroyed pool's memory until the last is gone. */
void pool_release(struct pool *pool, uint64_t bytes);

/* Updates every GPU's charge to the size of its caches. It skips a GPU whose lock is held. */
void caches_refresh(void);

/*
 * Frees and refunds the idle memory of every cache but `except`. Unless a stream is capturing, it
 * first waits for the GPU, because the driver cannot trim memory whose free is still queued.
 */
void caches_trim(struct gpu *gpu, const void *except);
