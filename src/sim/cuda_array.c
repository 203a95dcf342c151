/* Simulated arrays. Each is a plain allocation, whose address serves as its handle. */
#include <sys/param.h>

#include "sim/cuda_core.h"

static uint64_t channel_size(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    default:
        return 4;
    }
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned int levels)
{
    enum { MAX_EXTENT = 1 << 17 };
    CUDA_CALL(cuda_check_context(array && shape && shape->Width && levels < 32));
    if (MAX(shape->Width, MAX(shape->Height, shape->Depth)) > MAX_EXTENT)
        return CUDA_ERROR_INVALID_VALUE;

    bool layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t size = 0;
    for (unsigned level = 0; level < MAX(levels, 1); level++)
        size += MAX(shape->Width >> level, 1) * MAX(shape->Height >> level, 1) *
                MAX(shape->Depth >> (layers ? 0 : level), 1) * shape->NumChannels *
                channel_size(shape->Format);

    CUdeviceptr address = 0;
    CUresult result = CUDA_SUCCESS;
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        result = block_add((struct block){address = reserve_addresses(1), 1})
                     ? CUDA_SUCCESS
                     : CUDA_ERROR_OUT_OF_MEMORY;
    else
        result = cuMemAlloc_v2(&address, size);
    *array = (CUmipmappedArray)(uintptr_t)address;
    return result;
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    CUDA_CALL(cuda_check(array));
    CUmipmappedArray made = NULL;
    CUresult result = cuMipmappedArrayCreate(&made, shape, 1);
    *array = (CUarray)made;
    return result;
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    CUDA_CALL(cuda_check(shape));
    return cuArray3DCreate_v2(array, &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0,
                                                                shape->Format, shape->NumChannels});
}

CUresult cuArrayDestroy(CUarray array)
{
    return cuMemFree_v2((uintptr_t)array);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    return cuMemFree_v2((uintptr_t)array);
}
