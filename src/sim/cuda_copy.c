/*
 * Simulated copies and fills on a stream. No kernel touches memory, so performing them at once
 * keeps them in order. A capture does not record them.
 */
#include <string.h>
#include <sys/param.h>

#include "sim/cuda_core.h"

enum { PIECE = 4096 };

static bool is_captured(CUstream stream)
{
    return resolve_stream(stream)->capture;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, from));
    return is_captured(stream) ? CUDA_SUCCESS : cuMemcpyHtoD_v2(to, from, size);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, to));
    return is_captured(stream) ? CUDA_SUCCESS : cuMemcpyDtoH_v2(to, from, size);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    if (is_captured(stream))
        return CUDA_SUCCESS;
    for (size_t done = 0; done < size && !problem; done += PIECE) {
        char piece[PIECE];
        size_t length = MIN(size - done, PIECE);
        if (!(problem = cuMemcpyDtoH_v2(piece, from + done, length)))
            problem = cuMemcpyHtoD_v2(to + done, piece, length);
    }
    return problem;
}

/* With unified addressing, the addresses say in which direction a copy goes. */
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, to && from));
    void *host_to = (void *)(uintptr_t)to, *host_from = (void *)(uintptr_t)from;
    if (to >= FIRST_DEVICE_ADDRESS && from >= FIRST_DEVICE_ADDRESS)
        return cuMemcpyDtoDAsync_v2(to, from, size, stream);
    if (to >= FIRST_DEVICE_ADDRESS)
        return cuMemcpyHtoDAsync_v2(to, host_from, size, stream);
    if (from >= FIRST_DEVICE_ADDRESS)
        return cuMemcpyDtoHAsync_v2(host_to, from, size, stream);
    if (!is_captured(stream))
        memmove(host_to, host_from, size);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    return is_captured(stream) ? CUDA_SUCCESS : cuMemsetD8_v2(address, value, size);
}

/* `width` is the size of the value, and divides PIECE. */
static CUresult fill(CUdeviceptr address, const void *value, size_t width, size_t count,
                     CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, address % width == 0));
    size_t size = count * width;
    char piece[PIECE] = {0};
    if (memcmp(value, piece, width) == 0 || is_captured(stream))
        return cuMemsetD8Async(address, 0, size, stream);
    for (size_t at = 0; at < PIECE; at += width)
        memcpy(piece + at, value, width);
    for (size_t done = 0; done < size && !problem; done += PIECE)
        problem = cuMemcpyHtoD_v2(address + done, piece, MIN(size - done, PIECE));
    return problem;
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count, CUstream stream)
{
    return fill(address, &value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned int value, size_t count, CUstream stream)
{
    return fill(address, &value, sizeof value, count, stream);
}
