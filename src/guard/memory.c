/* Charges the memory that belongs to a context: plain, pitched and managed memory, and arrays. */
#include <sys/param.h>

#include "guard/caches.h"
#include "guard/charge.h"
#include "guard/records.h"
#include "guard/workspace.h"

enum { USUAL_PITCH_ALIGNMENT = 512 };

/* No process can map more than this, so a larger request must not wait for the whole GPU. */
#define LARGEST_MANAGED (UINT64_C(1) << 47)

static uint64_t multiply_saturating(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* Blocks of up to 1 MiB share the driver's 2 MiB pages. A larger block takes whole pages. */
static uint64_t in_pages(uint64_t size)
{
    return size > MIB && size <= INT64_MAX ? roundup(size, 2 * MIB) : size;
}

/* Records a successful allocation, or else drops its charge, since no free could refund it. */
static bool add_record(const struct charge *charge, struct record record)
{
    if (!charge->gpu)
        return false;
    record.device = charge->gpu->device;
    record.size = charge->bytes;
    record.workspace = charge->workspace;
    if (record_add(&record))
        return true;
    gpu_adjust_usage(charge->gpu, -(int64_t)charge->bytes);
    return false;
}

/* Returns NULL for memory that the guard did not see allocated, such as imported memory. */
static struct record *begin_free(enum record_kind kind, uint64_t key)
{
    struct record *record = record_take(kind, key);
    if (record && !record->pool)
        gpu_begin_refund(gpu_if_charged(record->device));
    return record;
}

static CUresult end_free(struct record *record, CUresult result)
{
    if (!record)
        return result;
    bool freed = result == CUDA_SUCCESS;
    struct gpu *gpu = gpu_if_charged(record->device);
    if (freed && record->workspace)
        workspace_note_freed(gpu, record->workspace);
    if (!record->pool)
        gpu_end_refund(gpu, freed ? record->size : 0);
    else if (freed)
        pool_release(record->pool, record->size);
    if (freed && record->managed)
        gpu_note_managed(gpu, -(int64_t)record->size);
    (freed ? records_free : records_put_back)(record);
    return result;
}

FLATTEN CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    CUcontext context;
    struct charge charge = {current_gpu(&context), in_pages(size), .form = FORM_BLOCK};
    while (charge_attempt(&charge))
        charge.result = REAL(cuMemAlloc_v2)(address, size);
    if (charge.result == CUDA_SUCCESS)
        add_record(&charge, (struct record){RECORD_ADDRESS, *address, .context = context});
    return charge.result;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags)
{
    CUcontext context;
    struct charge charge = {current_gpu(&context), size};
    int64_t managed = size <= LARGEST_MANAGED ? size : 0;
    gpu_note_managed(charge.gpu, managed);
    while (charge_attempt(&charge))
        charge.result = REAL(cuMemAllocManaged)(address, size, flags);
    if (charge.result != CUDA_SUCCESS ||
        !add_record(&charge, (struct record){RECORD_ADDRESS, *address, .context = context,
                                             .managed = managed > 0}))
        gpu_note_managed(charge.gpu, -managed);
    return charge.result;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned int element_size)
{
    CUcontext context;
    struct charge charge = {
        current_gpu(&context),
        in_pages(multiply_saturating(roundup(width, USUAL_PITCH_ALIGNMENT), height))};
    while (charge_attempt(&charge))
        charge.result = REAL(cuMemAllocPitch_v2)(address, pitch, width, height, element_size);
    if (charge.result == CUDA_SUCCESS) {
        gpu_adjust_usage(charge.gpu, in_pages(*pitch * height) - charge.bytes);
        charge.bytes = in_pages(*pitch * height);
        add_record(&charge, (struct record){RECORD_ADDRESS, *address, .context = context});
    }
    return charge.result;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    struct record *record = begin_free(RECORD_ADDRESS, address);
    return end_free(record, REAL(cuMemFree_v2)(address));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    struct record *record = begin_free(RECORD_ADDRESS, address);
    return end_free(record, REAL(cuMemFreeAsync)(address, stream));
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    struct record *record = begin_free(RECORD_ADDRESS, address);
    return end_free(record, REAL(cuMemFreeAsync_ptsz)(address, stream));
}

/* Packed and compressed formats count as one byte. Reconciling charges any remainder. */
static unsigned channel_size(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    default:
        return 1;
    }
}

/*
 * The driver does not report an array's size, so this estimates it. Sparse and deferred arrays get
 * their memory from cuMemCreate(), and are charged there.
 */
static uint64_t array_size(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    if (!shape || shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    bool layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t elements = 0;
    for (unsigned level = 0; level < MIN(MAX(levels, 1), 32); level++)
        elements += multiply_saturating(
            multiply_saturating(MAX(shape->Width >> level, 1), MAX(shape->Height >> level, 1)),
            MAX(shape->Depth >> (layers ? 0 : level), 1));
    return in_pages(
        multiply_saturating(elements, (uint64_t)shape->NumChannels * channel_size(shape->Format)));
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    CUcontext context;
    struct charge charge = {current_gpu(&context)};
    if (shape)
        charge.bytes = array_size(&(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0,
                                                             shape->Format, shape->NumChannels},
                                  1);
    while (charge_attempt(&charge))
        charge.result = REAL(cuArrayCreate_v2)(array, shape);
    if (charge.result == CUDA_SUCCESS)
        add_record(&charge, (struct record){RECORD_ARRAY, (uintptr_t)*array, .context = context});
    return charge.result;
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    CUcontext context;
    struct charge charge = {current_gpu(&context), array_size(shape, 1)};
    while (charge_attempt(&charge))
        charge.result = REAL(cuArray3DCreate_v2)(array, shape);
    if (charge.result == CUDA_SUCCESS)
        add_record(&charge, (struct record){RECORD_ARRAY, (uintptr_t)*array, .context = context});
    return charge.result;
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned int levels)
{
    CUcontext context;
    struct charge charge = {current_gpu(&context), array_size(shape, levels)};
    while (charge_attempt(&charge))
        charge.result = REAL(cuMipmappedArrayCreate)(array, shape, levels);
    if (charge.result == CUDA_SUCCESS)
        add_record(&charge, (struct record){RECORD_ARRAY, (uintptr_t)*array, .context = context});
    return charge.result;
}

CUresult cuArrayDestroy(CUarray array)
{
    struct record *record = begin_free(RECORD_ARRAY, (uintptr_t)array);
    return end_free(record, REAL(cuArrayDestroy)(array));
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
    struct record *record = begin_free(RECORD_ARRAY, (uintptr_t)array);
    return end_free(record, REAL(cuMipmappedArrayDestroy)(array));
}
