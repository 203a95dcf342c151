/*
 * Copies and fills, which all happen at once. Small ones move real bytes, so that counts and flags
 * survive a round trip. Large ones write nothing to a device and read zeros, to spare host memory.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "driver.h"

enum { MAX_REAL = 1 << 20, GRANULE = 2 << 20 };

/* The simulator's copies stay within one mapping, and a mapping may end with any granule. */
static size_t first_part(CUdeviceptr address, size_t size)
{
    return MIN(size, GRANULE - address % GRANULE);
}

static CUresult upload(CUdeviceptr to, const char *from, size_t size)
{
    size_t head = first_part(to, size);
    CUresult result = driver.cuMemcpyHtoD(to, from, head);
    return result || head == size ? result
                                  : driver.cuMemcpyHtoD(to + head, from + head, size - head);
}

static CUresult download(char *to, CUdeviceptr from, size_t size)
{
    size_t head = first_part(from, size);
    CUresult result = driver.cuMemcpyDtoH(to, from, head);
    return result || head == size ? result
                                  : driver.cuMemcpyDtoH(to + head, from + head, size - head);
}

static CUresult copy_on_device(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    char *bytes = malloc(size);
    CUresult result = bytes ? download(bytes, from, size) : CUDA_ERROR_OUT_OF_MEMORY;
    if (!result)
        result = upload(to, bytes, size);
    free(bytes);
    return result;
}

static CUresult copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return upload((CUdeviceptr)to, from, size);
    case cudaMemcpyDeviceToHost:
        return download(to, (CUdeviceptr)from, size);
    case cudaMemcpyDeviceToDevice:
        return copy_on_device((CUdeviceptr)to, (CUdeviceptr)from, size);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

/* Memory that a graph allocates while it is captured has no bytes until the graph is launched. */
static int moves_bytes(size_t size, cudaStream_t stream)
{
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_NONE;
    driver.cuStreamIsCapturing(stream, &capturing);
    return size && size <= MAX_REAL && !capturing;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    TRY(driver_enter());
    if (moves_bytes(count, stream))
        return report(copy(dst, src, count, kind));
    if (kind == cudaMemcpyDeviceToHost)
        memset(dst, 0, count);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    cudaError_t error = cudaStreamSynchronize(NULL);
    return error ? error : cudaMemcpyAsync(dst, src, count, kind, NULL);
}

cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice,
                                size_t count, cudaStream_t stream)
{
    return cudaMemcpyAsync(dst, src, count, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    TRY(driver_enter());
    if (!moves_bytes(count, stream))
        return cudaSuccess;
    CUdeviceptr address = (CUdeviceptr)devPtr;
    size_t head = first_part(address, count);
    TRY(driver.cuMemsetD8(address, value, head));
    return head == count ? cudaSuccess
                         : report(driver.cuMemsetD8(address + head, value, count - head));
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    return cudaMemsetAsync(devPtr, value, count, NULL);
}
