/* Simulated contexts. A destroyed one is never freed, because threads may still refer to it. */
#include <stdlib.h>

#include "driver/nvml.h"
#include "sim/cuda_core.h"

enum { MAX_DEPTH = 64 };

static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

CUcontext current_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult cuda_check_context(bool arguments_valid)
{
    CUresult problem = cuda_check(arguments_valid);
    CUcontext context = current_context();
    return !problem && !(context && context->active) ? CUDA_ERROR_INVALID_CONTEXT : problem;
}

static bool mode_allows_context(const struct device *device)
{
    static struct holder holders[MAX_HOLDINGS];
    sim_state_refresh();
    int mode = sim_state.cards[device->unit.card].mode;
    if (mode != NVML_COMPUTEMODE_EXCLUSIVE_PROCESS)
        return mode != NVML_COMPUTEMODE_PROHIBITED;
    if (sim_state.cards[device->unit.card].mps)
        return device->mps_client; /* the MPS server is the exclusive process */
    return device->context_count || (!unit_foreign_bytes(&sim_state, device->unit) &&
                                     !unit_holders(device->unit, HOLDING_PLAIN, holders));
}

static CUresult activate(CUcontext context)
{
    struct device *device = context->device;
    if (!mode_allows_context(device))
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    CUresult result = device_allocate(device, sim_state.context_size);
    if (result == CUDA_SUCCESS) {
        *context = (struct CUctx_st){device, .active = true, .size = sim_state.context_size};
        device->context_count++;
    }
    return result;
}

static void deactivate(CUcontext context)
{
    if (!context->active)
        return;
    release_blocks_of(context);
    device_free(context->device, context->size);
    context->device->context_count--;
    context->active = false;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device)
{
    (void)flags;
    CUDA_CALL(cuda_check_device(device, context && depth < MAX_DEPTH));
    CUcontext made = calloc(1, sizeof *made);
    if (!made)
        return CUDA_ERROR_OUT_OF_MEMORY;
    made->device = &devices[device];
    CUresult result = activate(made);
    if (result == CUDA_SUCCESS)
        *context = stack[depth++] = made;
    else
        free(made);
    return result;
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned int flags, CUdevice device)
{
    return affinities || count ? CUDA_ERROR_NOT_SUPPORTED : cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned int flags,
                        CUdevice device)
{
    (void)params;
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    CUDA_CALL(cuda_check(context));
    if (!context->active || context == &context->device->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(context);
    depth -= context == current_context();
    return CUDA_SUCCESS;
}
SAME_AS(cuCtxDestroy, cuCtxDestroy_v2);
SAME_AS(cuCtxDetach, cuCtxDestroy_v2);

/* As in the real driver, calls that only read the thread's context stack take no lock. */
CUresult cuCtxGetCurrent(CUcontext *context)
{
    CUresult problem = cuda_check(context);
    if (!problem)
        *context = current_context();
    return problem;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    CUresult problem = cuda_check_context(device);
    if (!problem)
        *device = current_context()->device - devices;
    return problem;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    CUDA_CALL(cuda_check(true));
    depth -= depth > 0;
    if (context)
        stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    CUDA_CALL(cuda_check(context && depth < MAX_DEPTH));
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    CUDA_CALL(cuda_check(true));
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, context));
    CUcontext primary = &devices[device].primary;
    CUresult result = primary->active ? CUDA_SUCCESS : activate(primary);
    if (result == CUDA_SUCCESS) {
        devices[device].primary_users++;
        *context = primary;
    }
    return result;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, true));
    if (!devices[device].primary_users)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--devices[device].primary_users == 0)
        deactivate(&devices[device].primary);
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, true));
    deactivate(&devices[device].primary);
    return CUDA_SUCCESS;
}
SAME_AS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned int *flags, int *active)
{
    CUDA_CALL(cuda_check_device(device, flags && active));
    *flags = 0;
    *active = devices[device].primary.active;
    return CUDA_SUCCESS;
}
