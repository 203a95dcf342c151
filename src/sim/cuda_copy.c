/*
 * Simulated copies and fills on a stream. No kernel touches memory, so performing them at once
 * keeps them in order. A capture does not record them.
 */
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

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t size, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    return is_captured(stream) ? CUDA_SUCCESS : cuMemsetD8_v2(address, value, size);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned int value, size_t count, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, address % sizeof value == 0));
    size_t size = count * sizeof value;
    if (!value || is_captured(stream))
        return cuMemsetD8Async(address, 0, size, stream);
    unsigned int piece[PIECE / sizeof value];
    for (size_t i = 0; i < COUNT_OF(piece); i++)
        piece[i] = value;
    for (size_t done = 0; done < size && !problem; done += PIECE)
        problem = cuMemcpyHtoD_v2(address + done, piece, MIN(size - done, PIECE));
    return problem;
}
