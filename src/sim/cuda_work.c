/*
 * Simulated kernels, and the calls that wait for them. No code runs. A kernel named "spin" takes as
 * many nanoseconds as its first parameter says, and any other takes no time. work_queue.h
 * explains how that time passes.
 */
#include <stdlib.h>
#include <string.h>

#include "sim/cuda_core.h"

struct CUfunc_st {
    bool spins;
};

struct CUmod_st {
    struct CUfunc_st spin, other;
};

static CUmodule module_create(void)
{
    CUmodule module = calloc(1, sizeof *module);
    if (module)
        module->spin.spins = true;
    return module;
}

static CUfunction module_find(CUmodule module, const char *name)
{
    return strcmp(name, "spin") == 0 ? &module->spin : &module->other;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CUDA_CALL(cuda_check_context(module && image));
    *module = module_create();
    return *module ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
SAME_AS(cuModuleLoadFatBinary, cuModuleLoadData);

CUresult cuModuleUnload(CUmodule module)
{
    CUDA_CALL(cuda_check(module));
    free(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    CUDA_CALL(cuda_check(function && module && name));
    *function = module_find(module, name);
    return CUDA_SUCCESS;
}

/* A library is a module that needs no context. A launch takes its kernels in place of functions. */
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned int jit_count, CUlibraryOption *options,
                           void **values, unsigned int count)
{
    (void)jit_options, (void)jit_values, (void)jit_count, (void)options, (void)values, (void)count;
    CUDA_CALL(cuda_check(library && image));
    *library = (CUlibrary)module_create();
    return *library ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    CUDA_CALL(cuda_check(kernel && library && name));
    *kernel = (CUkernel)module_find((CUmodule)library, name);
    return CUDA_SUCCESS;
}

/* A kernel that runs no code needs no registers, and no memory of any kind. */
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    CUDA_CALL(cuda_check(value && function));
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    (void)attribute, (void)value;
    return cuda_check(function);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference)
{
    (void)preference;
    return cuda_check(function);
}

static int64_t next_turn(CUcontext context)
{
    SIM_STATE_LOCKED();
    return work_queue_turn(&context->queue, context->device->unit);
}

static int64_t take_work(CUcontext context, int64_t most)
{
    SIM_STATE_LOCKED();
    work_queue_take(&context->queue, most);
    return work_queue_now(&context->queue);
}

/*
 * Waits for up to `most` of the queued work, and returns whether any is left. Do not hold the lock.
 */
static bool run_work(CUcontext context, int64_t most)
{
    int64_t began = take_work(context, most), end = 0;
    for (int64_t turn_end; (turn_end = next_turn(context)); end = turn_end)
        sleep_until(turn_end);

    SIM_STATE_LOCKED();
    sim_state_refresh();
    if (end)
        work_queue_wake(&context->queue, began);
    return context->queue.queued > 0;
}

/* Gives the context that the kernel takes time on, or NULL, and the work that is due there. */
static CUresult check_launch(CUfunction function, bool has_threads, CUstream stream, void **params,
                             CUcontext *context, int64_t *due)
{
    CUDA_CALL(cuda_check_stream(stream, function && has_threads && (params || !function->spins)));
    stream = resolve_stream(stream);
    if (function->spins && !stream->capture) {
        *context = stream->context;
        *due = work_queue_due(&stream->context->queue);
    }
    return CUDA_SUCCESS;
}

/* A real launch blocks when the GPU is far behind, so a program that never waits is slowed too. */
CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                        unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                        unsigned int block_z, unsigned int shared_size, CUstream stream,
                        void **params, void **extra)
{
    (void)shared_size, (void)extra;
    bool has_threads = grid_x && grid_y && grid_z && block_x && block_y && block_z;
    CUcontext context = NULL;
    int64_t due = 0;
    CUresult problem = check_launch(function, has_threads, stream, params, &context, &due);
    if (!context)
        return problem;
    if (due)
        run_work(context, due);
    SIM_STATE_LOCKED();
    work_queue_add(&context->queue, *(uint64_t *)params[0]);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                             unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                             unsigned int block_z, unsigned int shared_size, CUstream stream,
                             void **params, void **extra)
{
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_size,
                          per_thread(stream), params, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                                   unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                                   unsigned int block_z, unsigned int shared_size, CUstream stream,
                                   void **params)
{
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_size,
                          stream, params, NULL);
}

CUresult cuLaunchCooperativeKernel_ptsz(CUfunction function, unsigned int grid_x,
                                        unsigned int grid_y, unsigned int grid_z,
                                        unsigned int block_x, unsigned int block_y,
                                        unsigned int block_z, unsigned int shared_size,
                                        CUstream stream, void **params)
{
    return cuLaunchKernel_ptsz(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                               shared_size, stream, params, NULL);
}

/* A launch's attributes have no effect on a kernel that runs no code. */
static CUresult launch_configured(__typeof__(cuLaunchKernel) *launch, const CUlaunchConfig *config,
                                  CUfunction function, void **params, void **extra)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    return launch(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                  config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream,
                  params, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
                          void **extra)
{
    return launch_configured(cuLaunchKernel, config, function, params, extra);
}

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function, void **params,
                               void **extra)
{
    return launch_configured(cuLaunchKernel_ptsz, config, function, params, extra);
}

/* Waits for the context's work, and then completes queued frees. The lock must not be held. */
static CUresult synchronize(CUcontext context, CUstream stream)
{
    run_work(context, INT64_MAX);
    SIM_STATE_LOCKED();
    release_pools(context, stream);
    return sim_state.cards[context->device->unit.card].lost ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

/* Runs some work, so that a program that only polls makes progress. Call it without the lock. */
static CUresult poll_work(CUcontext context)
{
    return run_work(context, TURN) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    CUresult problem = context ? cuda_check(true) : cuda_check_context(true);
    return problem ? problem : synchronize(context ? context : current_context(), NULL);
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}

static CUresult context_to_wait_for(CUstream stream, CUcontext *context)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    stream = resolve_stream(stream);
    *context = stream->context;
    return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CUcontext context = NULL;
    CUresult problem = context_to_wait_for(stream, &context);
    return problem ? problem : synchronize(context, stream ? stream : CU_STREAM_LEGACY);
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
    return cuStreamSynchronize(per_thread(stream));
}

CUresult cuStreamQuery(CUstream stream)
{
    CUcontext context = NULL;
    CUresult problem = context_to_wait_for(stream, &context);
    return problem ? problem : poll_work(context);
}

/* The real driver calls the function on its own thread. Here the caller waits and calls it. */
CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *data), void *data)
{
    CUcontext context = NULL;
    CUresult problem = function ? context_to_wait_for(stream, &context) : CUDA_ERROR_INVALID_VALUE;
    if (problem)
        return problem;
    run_work(context, INT64_MAX);
    function(data);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    return event ? poll_work(event->context) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventSynchronize(CUevent event)
{
    return event ? cuCtxSynchronize_v2(event->context) : CUDA_ERROR_INVALID_HANDLE;
}
