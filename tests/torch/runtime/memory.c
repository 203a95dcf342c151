/* Device memory, pools, memory that processes share, and pinned memory. */
#include <string.h>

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

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags)
{
    *pHost = NULL;
    TRY(driver_enter());
    return size ? report(driver.cuMemHostAlloc(pHost, size, flags)) : cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr)
{
    TRY(driver_enter());
    return ptr ? report(driver.cuMemFreeHost(ptr)) : cudaSuccess;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags)
{
    TRY(driver_enter());
    return report(driver.cuMemHostRegister(ptr, size, flags));
}

cudaError_t cudaHostUnregister(void *ptr)
{
    TRY(driver_enter());
    return report(driver.cuMemHostUnregister(ptr));
}

/* An address that the driver does not know is no error here, but the host's ordinary memory. */
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    TRY(driver_start());
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered};
    CUdeviceptr address = (CUdeviceptr)ptr;
    driver.cuPointerGetAttribute(&attributes->type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    driver.cuPointerGetAttribute(&attributes->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    return cudaSuccess;
}
