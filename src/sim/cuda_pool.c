/*
 * Simulated memory pools. They grow in steps, and shrink only on a trim or a synchronisation. Until
 * a stream is synchronised, only that stream can reuse what it has freed, and a trim does not
 * release it.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "sim/cuda_core.h"

#define STEP (32 * MIB)

/* What one stream has freed since it was last synchronised. */
struct pending {
    CUcontext context;
    CUstream stream;
    uint64_t bytes;
    struct pending *next;
};

struct CUmemPoolHandle_st {
    struct device *device; /* NULL for host memory */
    uint64_t reserved, used, threshold, max_size;
    uint64_t reserved_high, used_high;
    int reuse[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES + 1]; /* stored, but unused */
    struct pending *pending;
    bool destroyed; /* a destroyed pool stays on the list, and is emptied by its last free */
    CUmemoryPool next;
};

static CUmemoryPool pools;

static CUmemoryPool create(struct device *device, uint64_t max_size)
{
    CUmemoryPool pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (struct CUmemPoolHandle_st){device, .max_size = max_size, .reuse = {0, 1, 1, 1},
                                        .next = pools};
    return pools = pool;
}

/* Threads share the legacy stream, and each has a per-thread stream of its own. */
static CUstream identity(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY ? CU_STREAM_LEGACY : resolve_stream(stream);
}

static struct pending *pending_on(CUmemoryPool pool, CUstream stream)
{
    CUcontext context = resolve_stream(stream)->context;
    struct pending *pending = pool->pending;
    while (pending && (pending->context != context || pending->stream != identity(stream)))
        pending = pending->next;
    return pending;
}

static uint64_t outstanding(CUmemoryPool pool)
{
    uint64_t bytes = pool->used;
    for (const struct pending *pending = pool->pending; pending; pending = pending->next)
        bytes += pending->bytes;
    return bytes;
}

static CUresult check_pool(CUmemoryPool pool, bool arguments_valid)
{
    return cuda_check(pool && !pool->destroyed && arguments_valid);
}

static void trim(CUmemoryPool pool, uint64_t keep)
{
    if (keep >= pool->reserved)
        return;
    uint64_t kept = ROUND_UP(MAX(keep, outstanding(pool)), STEP);
    if (pool->device)
        device_free(pool->device, pool->reserved - kept);
    pool->reserved = kept;
}

void release_pools(CUcontext context, CUstream stream)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next) {
        for (struct pending *pending = pool->pending; pending; pending = pending->next)
            if (pending->context == context && (!stream || pending->stream == identity(stream)))
                pending->bytes = 0;
        trim(pool, pool->destroyed && !pool->used ? 0 : pool->threshold);
    }
}

static void release_to_pool(struct block *block)
{
    CUmemoryPool pool = block->source;
    pool->used -= block->size;
    if (pool->destroyed && !pool->used)
        trim(pool, 0);
}

bool is_pooled(const struct block *block, struct device **device)
{
    if (block->release != release_to_pool)
        return false;
    *device = ((CUmemoryPool)block->source)->device;
    return true;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, pool));
    if (!devices[device].default_pool)
        devices[device].default_pool = create(&devices[device], 0);
    *pool = devices[device].default_pool;
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location,
                                CUmemAllocationType type)
{
    CUDA_CALL(cuda_check(location));
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE || type != CU_MEM_ALLOCATION_TYPE_PINNED)
        return CUDA_ERROR_NOT_SUPPORTED;
    return cuDeviceGetDefaultMemPool(pool, location->id);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, pool));
    *pool = devices[device].current_pool;
    return *pool && !(*pool)->destroyed ? CUDA_SUCCESS : cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    CUresult result = cuMemGetDefaultMemPool(pool, location, type);
    return result ? result : cuDeviceGetMemPool(pool, location->id);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    CUDA_CALL(cuda_check_device(device, pool && pool->device - devices == device));
    devices[device].current_pool = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    CUresult result = cuMemGetDefaultMemPool(&(CUmemoryPool){NULL}, location, type);
    return result ? result : cuDeviceSetMemPool(location->id, pool);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CUDA_CALL(cuda_check(pool && properties));
    CUmemLocation location = properties->location;
    bool on_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (on_device && cuda_check_device(location.id, true))
        return CUDA_ERROR_INVALID_DEVICE;
    *pool = create(on_device ? &devices[location.id] : NULL, properties->maxSize);
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    CUDA_CALL(check_pool(pool, true));
    if (pool->device && pool == pool->device->default_pool)
        return CUDA_ERROR_INVALID_VALUE;
    pool->destroyed = true;
    pool->threshold = UINT64_MAX;
    if (!pool->used)
        trim(pool, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    CUDA_CALL(check_pool(pool, true));
    trim(pool, keep);
    return CUDA_SUCCESS;
}

static bool is_reuse(CUmemPool_attribute attribute)
{
    return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
           attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUDA_CALL(check_pool(pool, value && attribute > 0));
    const uint64_t sizes[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->threshold,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->reserved,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->reserved_high,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->used_high,
    };
    if (attribute >= COUNT_OF(sizes))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (is_reuse(attribute))
        *(int *)value = pool->reuse[attribute];
    else
        *(cuuint64_t *)value = sizes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUDA_CALL(check_pool(pool, value));
    if (is_reuse(attribute))
        pool->reuse[attribute] = *(int *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->threshold = *(cuuint64_t *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        pool->reserved_high = pool->reserved;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        pool->used_high = pool->used;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, address && pool && !pool->destroyed));
    if (!size) {
        *address = 0;
        return CUDA_SUCCESS;
    }
    CUgraph capture = resolve_stream(stream)->capture;
    if (capture)
        return graph_allocate(capture, pool->device, size, address);

    struct pending *own = pending_on(pool, stream);
    uint64_t reused = own ? MIN(own->bytes, size) : 0;
    uint64_t needed = MAX(pool->reserved, ROUND_UP(outstanding(pool) - reused + size, STEP));
    if (size > INT64_MAX || (pool->max_size && needed > pool->max_size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (pool->device && needed > pool->reserved) {
        CUresult result = device_allocate(pool->device, needed - pool->reserved);
        if (result)
            return result;
    }
    pool->reserved = needed;
    *address = reserve_addresses(size);
    if (!block_add((struct block){*address, size, .source = pool, release_to_pool}))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (own)
        own->bytes -= reused;
    pool->used += size;
    pool->used_high = MAX(pool->used_high, pool->used);
    pool->reserved_high = MAX(pool->reserved_high, pool->reserved);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    CUmemoryPool pool = NULL;
    CUresult result = cuDeviceGetMemPool(&pool, resolve_stream(stream)->context->device - devices);
    return result ? result : cuMemAllocFromPoolAsync(address, size, pool, stream);
}

static bool queue_free(CUmemoryPool pool, CUstream stream, uint64_t bytes)
{
    struct pending *pending = pending_on(pool, stream);
    if (!pending) {
        if (!(pending = malloc(sizeof *pending)))
            return false;
        *pending =
            (struct pending){resolve_stream(stream)->context, identity(stream), 0, pool->pending};
        pool->pending = pending;
    }
    pending->bytes += bytes;
    return true;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    CUgraph capture = resolve_stream(stream)->capture;
    if (capture)
        return graph_free(capture, address);
    const struct block *block = block_find(address);
    if (block && block->address == address && block->release == release_to_pool &&
        !queue_free(block->source, stream, block->size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return cuMemFree_v2(address);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t size, CUstream stream)
{
    return cuMemAllocAsync(address, size, per_thread(stream));
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                      CUstream stream)
{
    return cuMemAllocFromPoolAsync(address, size, pool, per_thread(stream));
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    return cuMemFreeAsync(address, per_thread(stream));
}
