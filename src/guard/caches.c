#include "guard/caches.h"

#include <stdlib.h>

#include "guard/capture.h"

/* Each GPU's cached current pool is valid until this changes. */
static _Atomic uint64_t pool_generation;

void pools_forget_current(void)
{
    pool_generation++;
}

CUmemoryPool pool_current(struct gpu *gpu)
{
    uint64_t now = pool_generation;
    if (!gpu->current_pool || gpu->current_pool_generation != now) {
        if (REAL(cuDeviceGetMemPool)(&gpu->current_pool, gpu->device) != CUDA_SUCCESS)
            gpu->current_pool = NULL;
        gpu->current_pool_generation = now;
    }
    return gpu->current_pool;
}

struct pool *pool_find(struct gpu *gpu, CUmemoryPool handle)
{
    struct pool *pool = gpu->pools;
    while (pool && pool->handle != handle)
        pool = pool->next;
    return pool;
}

COLD struct pool *pool_add(struct gpu *gpu, CUmemoryPool handle)
{
    struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (struct pool){handle, gpu, .references = 1, .next = gpu->pools};
    gpu->pools = pool;
    return pool;
}

void pool_unlink(struct pool *pool)
{
    struct gpu *gpu = pool->gpu;
    if (gpu->pools == pool)
        gpu->pools = pool->next;
    for (struct pool *other = gpu->pools; other; other = other->next)
        if (other->next == pool)
            other->next = pool->next;
}

uint64_t pool_reserved(const struct pool *pool)
{
    cuuint64_t bytes;
    CUresult result =
        REAL(cuMemPoolGetAttribute)(pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    return result == CUDA_SUCCESS ? bytes : pool->charged;
}

uint64_t graphs_reserved(const struct gpu *gpu)
{
    cuuint64_t bytes;
    CUresult result = REAL(cuDeviceGetGraphMemAttribute)(
        gpu->device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
    return result == CUDA_SUCCESS ? bytes : gpu->graph_charged;
}

void pool_release(struct pool *pool, uint64_t bytes)
{
    pool->used -= bytes;
    if (--pool->references)
        return;
    gpu_adjust_usage(pool->gpu, -(int64_t)pool->charged);
    free(pool);
}

static void recharge(struct gpu *gpu, uint64_t *charged, uint64_t reserved)
{
    gpu_adjust_usage(gpu, reserved - *charged);
    *charged = reserved;
}

/* Relaxed mode stops these calls from invalidating a capture on another stream. */
static void update(struct gpu *gpu, bool trim, const void *except)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    REAL(cuThreadExchangeStreamCaptureMode)(&mode);
    for (struct pool *pool = gpu->pools; pool; pool = pool->next) {
        if (pool == except || pool->charged <= pool->used)
            continue;
        if (trim)
            REAL(cuMemPoolTrimTo)(pool->handle, 0);
        recharge(gpu, &pool->charged, pool_reserved(pool));
    }
    if (gpu->largest_graph_node && except != GRAPH_CACHE) {
        if (trim)
            REAL(cuDeviceGraphMemTrim)(gpu->device);
        recharge(gpu, &gpu->graph_charged, graphs_reserved(gpu));
    }
    REAL(cuThreadExchangeStreamCaptureMode)(&mode);
}

static bool has_caches(const struct gpu *gpu)
{
    return gpu->pools || gpu->largest_graph_node;
}

void caches_refresh(void)
{
    for (struct gpu *gpu = NULL; (gpu = gpu_next(gpu));) {
        if (has_caches(gpu) && pthread_mutex_trylock(&gpu->lock) == 0) {
            update(gpu, false, NULL);
            pthread_mutex_unlock(&gpu->lock);
        }
    }
}

static bool has_idle_pool(struct gpu *gpu, const void *except)
{
    bool found = false;
    pthread_mutex_lock(&gpu->lock);
    for (const struct pool *pool = gpu->pools; pool; pool = pool->next)
        found |= pool != except && pool->charged > pool->used;
    pthread_mutex_unlock(&gpu->lock);
    return found;
}

static void await_queued_frees(struct gpu *gpu)
{
    CUcontext context;
    if (current_gpu(&context) == gpu) {
        REAL(cuCtxSynchronize)();
    } else if (gpu->primary && REAL(cuCtxPushCurrent_v2)(gpu->primary) == CUDA_SUCCESS) {
        REAL(cuCtxSynchronize)();
        REAL(cuCtxPopCurrent_v2)(&context);
    }
}

COLD void caches_trim(struct gpu *gpu, const void *except)
{
    if (!has_caches(gpu))
        return;
    if (has_idle_pool(gpu, except) && !any_stream_is_capturing())
        await_queued_frees(gpu);
    pthread_mutex_lock(&gpu->lock);
    update(gpu, true, except);
    pthread_mutex_unlock(&gpu->lock);
}

/* The driver may shrink its caches during any of the calls below. */
static CUresult then_refresh(CUresult result)
{
    caches_refresh();
    return result;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    return then_refresh(REAL(cuMemPoolTrimTo)(pool, keep));
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    return then_refresh(REAL(cuDeviceGraphMemTrim)(device));
}

CUresult cuCtxSynchronize(void)
{
    return then_refresh(REAL(cuCtxSynchronize)());
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    return then_refresh(REAL(cuCtxSynchronize_v2)(context));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return then_refresh(REAL(cuStreamSynchronize)(stream));
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
    return then_refresh(REAL(cuStreamSynchronize_ptsz)(stream));
}

CUresult cuEventSynchronize(CUevent event)
{
    return then_refresh(REAL(cuEventSynchronize)(event));
}
