/* Charges an estimate for each context. Destroying one also frees its plain memory and arrays. */
#include "guard/caches.h"
#include "guard/charge.h"
#include "guard/records.h"

static struct charge context_charge(struct gpu *gpu)
{
    return (struct charge){gpu, gpu ? gpu_context_size(gpu) : 0, COST_CONTEXT};
}

static CUresult add_record(const struct charge *charge, const CUcontext *context)
{
    if (charge->gpu && charge->result == CUDA_SUCCESS &&
        !record_add(&(struct record){RECORD_CONTEXT, (uintptr_t)*context, charge->gpu->device}))
        gpu_refund_context(charge->gpu);
    return charge->result;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device)
{
    struct charge charge = context_charge(gpu_of(device));
    while (charge_attempt(&charge))
        charge.result = REAL(cuCtxCreate_v2)(context, flags, device);
    return add_record(&charge, context);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned int flags, CUdevice device)
{
    struct charge charge = context_charge(gpu_of(device));
    while (charge_attempt(&charge))
        charge.result = REAL(cuCtxCreate_v3)(context, affinities, count, flags, device);
    return add_record(&charge, context);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned int flags,
                        CUdevice device)
{
    struct charge charge = context_charge(gpu_of(device));
    while (charge_attempt(&charge))
        charge.result = REAL(cuCtxCreate_v4)(context, params, flags, device);
    return add_record(&charge, context);
}

/* Ends the gpu_begin_refund() for a destroyed context, and frees its allocations' records. */
static void refund_all(struct gpu *gpu, struct record *contents)
{
    uint64_t bytes = 0, managed = 0;
    for (const struct record *record = contents; record; record = record->next) {
        bytes += record->size;
        managed += record->managed ? record->size : 0;
    }
    records_free(contents);
    gpu_refund_context(gpu);
    gpu_end_refund(gpu, bytes);
    gpu_note_managed(gpu, -(int64_t)managed);
    pools_forget_current();
    caches_refresh();
}

static CUresult destroy(__typeof__(cuCtxDestroy) *real, CUcontext context)
{
    struct record *record = record_take(RECORD_CONTEXT, (uintptr_t)context);
    if (!record)
        return real(context);
    struct gpu *gpu = gpu_if_charged(record->device);
    struct record *contents = records_take_all(context);
    gpu_begin_refund(gpu);
    CUresult result = real(context);
    if (result == CUDA_SUCCESS) {
        records_free(record);
        refund_all(gpu, contents);
    } else {
        record->next = contents;
        records_put_back(record);
        gpu_end_refund(gpu, 0);
    }
    return result;
}

CUresult cuCtxDestroy(CUcontext context)
{
    return destroy(REAL(cuCtxDestroy), context);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    return destroy(REAL(cuCtxDestroy_v2), context);
}

CUresult cuCtxDetach(CUcontext context)
{
    return destroy(REAL(cuCtxDetach), context);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    struct gpu *gpu = gpu_of(device);
    if (!gpu)
        return REAL(cuDevicePrimaryCtxRetain)(context, device);
    pthread_mutex_lock(&gpu->lock);
    struct charge charge = context_charge(gpu->primary ? NULL : gpu);
    while (charge_attempt(&charge))
        charge.result = REAL(cuDevicePrimaryCtxRetain)(context, device);
    if (charge.result == CUDA_SUCCESS)
        gpu->primary = *context;
    pthread_mutex_unlock(&gpu->lock);
    return charge.result;
}

/* Only the driver knows which release is the last, so ask it whether the context is active. */
static CUresult release_primary(__typeof__(cuDevicePrimaryCtxRelease) *real, CUdevice device)
{
    struct gpu *gpu = gpu_if_charged(device);
    if (!gpu)
        return real(device);
    pthread_mutex_lock(&gpu->lock);
    gpu_begin_refund(gpu);
    CUresult result = real(device);
    unsigned flags;
    int active = true;
    REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active);
    if (gpu->primary && !active) {
        refund_all(gpu, records_take_all(gpu->primary));
        gpu->primary = NULL;
    } else {
        gpu_end_refund(gpu, 0);
    }
    pthread_mutex_unlock(&gpu->lock);
    return result;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    return release_primary(REAL(cuDevicePrimaryCtxRelease), device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    return release_primary(REAL(cuDevicePrimaryCtxRelease_v2), device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    return release_primary(REAL(cuDevicePrimaryCtxReset), device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    return release_primary(REAL(cuDevicePrimaryCtxReset_v2), device);
}
