/*
 * Charges virtual memory. Memory from cuMemCreate() is freed only when all its handles and mappings
 * are gone, so its record counts both. Host memory and imported memory have no record.
 */
#include "guard/charge.h"
#include "guard/flush.h"
#include "guard/records.h"
#include "guard/workspace.h"

FLATTEN CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                             const CUmemAllocationProp *properties, unsigned long long flags)
{
    bool on_device = properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    struct charge charge = {on_device ? gpu_of(properties->location.id) : NULL, size,
                            .form = FORM_PAGE};
    while (charge_attempt(&charge))
        charge.result = REAL(cuMemCreate)(handle, size, properties, flags);
    if (charge.result == CUDA_SUCCESS && charge.gpu &&
        !record_add(&(struct record){RECORD_PHYSICAL, *handle, charge.gpu->device, size,
                                     .workspace = charge.workspace}))
        gpu_adjust_usage(charge.gpu, -(int64_t)size);
    return charge.result;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    CUresult result = REAL(cuMemRetainAllocationHandle)(handle, address);
    if (result == CUDA_SUCCESS)
        record_retain(RECORD_PHYSICAL, *handle);
    return result;
}

/* Mappings of imported memory are recorded too, so that cuMemUnmap() can step over them. */
CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    CUresult result = REAL(cuMemMap)(address, size, offset, handle, flags);
    flush_note_mapped();
    workspace_note_mapped();
    if (result == CUDA_SUCCESS &&
        record_add(&(struct record){RECORD_MAPPING, address, .size = size, .physical = handle}))
        record_retain(RECORD_PHYSICAL, handle);
    return result;
}

/* Drops a reference before the driver call. If it is the last, the record is added to `freed`. */
static void drop(uint64_t physical, struct record **freed)
{
    struct record *record = record_take(RECORD_PHYSICAL, physical);
    if (!record)
        return;
    gpu_begin_refund(gpu_if_charged(record->device));
    record->next = *freed;
    *freed = record;
}

/* After a failure the records go back with one reference too few. The caller retains each again. */
static void finish(struct record *freed, CUresult result)
{
    for (struct record *record = freed; record; record = record->next) {
        struct gpu *gpu = gpu_if_charged(record->device);
        if (result == CUDA_SUCCESS && record->workspace)
            workspace_note_freed(gpu, record->workspace);
        gpu_end_refund(gpu, result == CUDA_SUCCESS ? record->size : 0);
        record->references = -1;
    }
    (result == CUDA_SUCCESS ? records_free : records_put_back)(freed);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct record *freed = NULL;
    drop(handle, &freed);
    CUresult result = REAL(cuMemRelease)(handle);
    finish(freed, result);
    if (result != CUDA_SUCCESS)
        record_retain(RECORD_PHYSICAL, handle);
    return result;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    struct record *mappings = NULL, *freed = NULL, *mapping;
    for (uint64_t done = 0; done < size && (mapping = record_take(RECORD_MAPPING, address + done));
         done += mapping->size) {
        mapping->next = mappings;
        mappings = mapping;
        drop(mapping->physical, &freed);
    }
    CUresult result = REAL(cuMemUnmap)(address, size);
    finish(freed, result);
    for (mapping = mappings; result != CUDA_SUCCESS && mapping; mapping = mapping->next)
        record_retain(RECORD_PHYSICAL, mapping->physical);
    (result == CUDA_SUCCESS ? records_free : records_put_back)(mappings);
    return result;
}
