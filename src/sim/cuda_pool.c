/* Simulated memory pools: they grow in steps, and shrink only when trimmed or synchronised. */
#include <stdlib.h>
#include <sys/param.h>

#include "sim/cuda_core.h"

#define STEP (32 * MIB)

struct CUmemPoolHandle_st {
    struct device *device; /* NULL for host memory */
    uint64_t reserved, used, threshold, max_size;
    bool destroyed; /* it stays on the list, and holds only what its allocations still use */
    CUmemoryPool next;
};

static CUmemoryPool pools;

static CUmemoryPool create(struct device *device, uint64_t max_size)
{
    CUmemoryPool pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (struct CUmemPoolHandle_st){device, .max_size = max_size, .next = pools};
    return pools = pool;
}

static CUresult check_pool(CUmemoryPool pool, bool arguments_valid)
{
    return cuda_check(pool && !pool->destroyed && arguments_valid);
}

static void trim(CUmemoryPool pool, uint64_t keep)
{
    if (keep >= pool->reserved)
        return;
    uint64_t kept = ROUND_UP(MAX(keep, pool->used), STEP);
    if (pool->device)
        device_give(pool->device, pool->reserved - kept);
    pool->reserved = kept;
}

void release_pools(void)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        trim(pool, pool->threshold);
}

static void release_to_pool(struct block *block)
{
    CUmemoryPool pool = block->source;
    pool->used -= block->size;
    if (pool->destroyed && !pool->used)
        trim(pool, 0);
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

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUDA_CALL(check_pool(pool, value));
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        *(cuuint64_t *)value = pool->threshold;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        *(cuuint64_t *)value = pool->reserved;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        *(cuuint64_t *)value = pool->used;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUDA_CALL(check_pool(pool, value));
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return CUDA_ERROR_NOT_SUPPORTED;
    pool->threshold = *(cuuint64_t *)value;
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

    uint64_t needed = MAX(pool->reserved, ROUND_UP(pool->used + size, STEP));
    if (size > INT64_MAX || (pool->max_size && needed > pool->max_size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (pool->device && needed > pool->reserved) {
        CUresult result = device_take(pool->device, needed - pool->reserved);
        if (result)
            return result;
    }
    pool->reserved = needed;
    *address = reserve_addresses(size);
    if (!block_add((struct block){*address, size, .source = pool, release_to_pool}))
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool->used += size;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    CUmemoryPool pool = NULL;
    CUresult result = cuDeviceGetMemPool(&pool, resolve_stream(stream)->context->device - devices);
    return result ? result : cuMemAllocFromPoolAsync(address, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    CUgraph capture = resolve_stream(stream)->capture;
    return capture ? graph_free(capture, address) : cuMemFree_v2(address);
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
