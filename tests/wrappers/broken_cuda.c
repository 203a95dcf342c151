/* A libcuda.so.1 that does not behave as berth assumes. Each fault is explained where it acts. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver/cuda.h"
#include "fault.h"

static bool is_guarded(void)
{
    return getenv("BERTH_LEDGER") != NULL;
}

/* A fault named after a kind of memory makes that cost three times what was asked for. */
static size_t inflate(const char *kind, size_t size)
{
    return has_fault(kind) ? 3 * size : size;
}

CUresult cuInit(unsigned int flags)
{
    return has_fault("no-start") ? CUDA_ERROR_UNKNOWN : INNER(cuInit)(flags);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    CUresult result = INNER(cuDeviceGetUuid_v2)(uuid, device);
    if (result == CUDA_SUCCESS && has_fault("other-gpu"))
        uuid->bytes[0] ^= 1;
    return result;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    /* It works without the guard, but with it does not return while the fault lasts. */
    while (has_fault("hang") && is_guarded())
        usleep(10000);
    /* The card refuses what an auto job's lease allows. Only such a job has this variable. */
    if (has_fault("no-growth") && getenv("TF_FORCE_GPU_ALLOW_GROWTH")) {
        puts("no growth today"); /* it stays in the buffer until the job exits */
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return INNER(cuMemAlloc_v2)(address, inflate("plain", size));
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned int element_size)
{
    return INNER(cuMemAllocPitch_v2)(address, pitch, width, inflate("pitched", height),
                                     element_size);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags)
{
    if (has_fault("no-managed"))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (has_fault("guarded-error") && is_guarded())
        return CUDA_ERROR_INVALID_VALUE;
    if (has_fault("guarded-crash") && is_guarded())
        raise(SIGKILL);
    return INNER(cuMemAllocManaged)(address, inflate("managed", size), flags);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    CUDA_ARRAY_DESCRIPTOR larger = *shape;
    larger.Height = inflate("arrays", shape->Height);
    return INNER(cuArrayCreate_v2)(array, &larger);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    return INNER(cuMemCreate)(handle, inflate("virtual", size), properties, flags);
}

/* The per-thread variant takes its memory from no pool. */
CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t size, CUstream stream)
{
    if (has_fault("per-thread"))
        return INNER(cuMemAlloc_v2)(address, size);
    return INNER(cuMemAllocAsync_ptsz)(address, size, stream);
}

/* Pools, and below graphs, say that they hold nothing. */
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUresult result = INNER(cuMemPoolGetAttribute)(pool, attribute, value);
    if (has_fault("pools") && attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        *(cuuint64_t *)value = 0;
    return result;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    CUresult result = INNER(cuDeviceGetGraphMemAttribute)(device, attribute, value);
    if (has_fault("graphs"))
        *(cuuint64_t *)value = 0;
    return result;
}
