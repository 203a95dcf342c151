/* Device memory, which the driver provides, and pinned memory, which is the host's ordinary kind.
 */
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    TRY(driver_enter());
    return report(driver.cuMemGetInfo(free, total));
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    *devPtr = NULL;
    TRY(driver_enter());
    return size ? report(driver.cuMemAlloc((CUdeviceptr *)devPtr, size)) : cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    TRY(driver_enter());
    return devPtr ? report(driver.cuMemFree((CUdeviceptr)devPtr)) : cudaSuccess;
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream)
{
    TRY(driver_enter());
    return report(driver.cuMemAllocAsync((CUdeviceptr *)devPtr, size, hStream));
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream)
{
    TRY(driver_enter());
    return report(driver.cuMemFreeAsync((CUdeviceptr)devPtr, hStream));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *memPool, int device)
{
    TRY(driver_start());
    return report(driver.cuDeviceGetDefaultMemPool(memPool, device));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value)
{
    return report(driver.cuMemPoolGetAttribute(memPool, (CUmemPool_attribute)attr, value));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value)
{
    return report(driver.cuMemPoolSetAttribute(memPool, (CUmemPool_attribute)attr, value));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t memPool, size_t minBytesToKeep)
{
    return report(driver.cuMemPoolTrimTo(memPool, minBytesToKeep));
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *devPtr)
{
    TRY(driver_enter());
    return report(driver.cuIpcGetMemHandle((CUipcMemHandle *)handle, (CUdeviceptr)devPtr));
}

cudaError_t cudaIpcOpenMemHandle(void **devPtr, cudaIpcMemHandle_t handle, unsigned int flags)
{
    CUipcMemHandle same;
    memcpy(&same, &handle, sizeof same);
    TRY(driver_enter());
    return report(driver.cuIpcOpenMemHandle((CUdeviceptr *)devPtr, same, flags));
}

cudaError_t cudaIpcCloseMemHandle(void *devPtr)
{
    TRY(driver_enter());
    return report(driver.cuIpcCloseMemHandle((CUdeviceptr)devPtr));
}

struct range {
    uintptr_t start, end;
};

static void *pinned;
static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;

/* Ranges that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

static struct range *find_pinned(const void *address)
{
    struct range byte = {(uintptr_t)address, (uintptr_t)address + 1};
    struct range **node = tfind(&byte, &pinned, compare_ranges);
    return node ? *node : NULL;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags)
{
    TRY(driver_enter());
    struct range *range = malloc(sizeof *range);
    if (!range)
        return report(CUDA_ERROR_OUT_OF_MEMORY);
    *range = (struct range){(uintptr_t)ptr, (uintptr_t)ptr + size};
    pthread_mutex_lock(&pinned_lock);
    tsearch(range, &pinned, compare_ranges);
    pthread_mutex_unlock(&pinned_lock);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *ptr)
{
    pthread_mutex_lock(&pinned_lock);
    struct range *range = find_pinned(ptr);
    if (range)
        tdelete(range, &pinned, compare_ranges);
    pthread_mutex_unlock(&pinned_lock);
    CUresult result = range ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    free(range);
    return report(result);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags)
{
    if (posix_memalign(pHost, getpagesize(), size))
        return report(CUDA_ERROR_OUT_OF_MEMORY);
    cudaError_t error = cudaHostRegister(*pHost, size, 0);
    if (error)
        free(*pHost);
    return error;
}

cudaError_t cudaFreeHost(void *ptr)
{
    cudaError_t error = cudaHostUnregister(ptr);
    if (!error)
        free(ptr);
    return error;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    pthread_mutex_lock(&pinned_lock);
    *attributes = (struct cudaPointerAttributes){
        .type = find_pinned(ptr) ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered,
    };
    pthread_mutex_unlock(&pinned_lock);
    return cudaSuccess;
}
