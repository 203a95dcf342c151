/*
 * Lists the driver functions that the guard uses, and finds their real definitions. The real
 * definition is the next one in the loader's order, which may be in a library that the user
 * preloads. If there is none, it is the driver's own.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "driver/cuda.h"
#include "driver/nvml.h"
#include "ledger/hints.h"

/* The list below has been checked against the ABIs of CUDA versions up to this one. */
enum { KNOWN_VERSION = 13050 };

/*
 * X(name, suffix, since): the guard exports the symbol name##suffix. cuGetProcAddress() returns it
 * when asked for `name` at version `since` or later. The rows for one name go from oldest to
 * newest, and a per-thread variant follows its ordinary form.
 */
#define WRAPPED_FUNCTIONS(X)                                                                       \
    X(cuInit, , 2000)                                                                              \
    X(cuGetProcAddress, , 11030)                                                                   \
    X(cuGetProcAddress, _v2, 12000)                                                                \
    X(cuDeviceTotalMem, _v2, 3020)                                                                 \
    X(cuMemGetInfo, _v2, 3020)                                                                     \
    X(cuCtxCreate, _v2, 3020)                                                                      \
    X(cuCtxCreate, _v3, 11040)                                                                     \
    X(cuCtxCreate, _v4, 12050)                                                                     \
    X(cuCtxDestroy, , 2000)                                                                        \
    X(cuCtxDestroy, _v2, 4000)                                                                     \
    X(cuCtxDetach, , 2000)                                                                         \
    X(cuDevicePrimaryCtxRetain, , 7000)                                                            \
    X(cuDevicePrimaryCtxRelease, , 7000)                                                           \
    X(cuDevicePrimaryCtxRelease, _v2, 11000)                                                       \
    X(cuDevicePrimaryCtxReset, , 7000)                                                             \
    X(cuDevicePrimaryCtxReset, _v2, 11000)                                                         \
    X(cuMemAlloc, _v2, 3020)                                                                       \
    X(cuMemAllocPitch, _v2, 3020)                                                                  \
    X(cuMemAllocManaged, , 6000)                                                                   \
    X(cuMemFree, _v2, 3020)                                                                        \
    X(cuArrayCreate, _v2, 3020)                                                                    \
    X(cuArray3DCreate, _v2, 3020)                                                                  \
    X(cuArrayDestroy, , 2000)                                                                      \
    X(cuMipmappedArrayCreate, , 5000)                                                              \
    X(cuMipmappedArrayDestroy, , 5000)                                                             \
    X(cuMemCreate, , 10020)                                                                        \
    X(cuMemRelease, , 10020)                                                                       \
    X(cuMemRetainAllocationHandle, , 11000)                                                        \
    X(cuMemMap, , 10020)                                                                           \
    X(cuMemUnmap, , 10020)                                                                         \
    X(cuDeviceGetDefaultMemPool, , 11020)                                                          \
    X(cuDeviceGetMemPool, , 11020)                                                                 \
    X(cuDeviceSetMemPool, , 11020)                                                                 \
    X(cuMemGetDefaultMemPool, , 13000)                                                             \
    X(cuMemGetMemPool, , 13000)                                                                    \
    X(cuMemSetMemPool, , 13000)                                                                    \
    X(cuMemPoolCreate, , 11020)                                                                    \
    X(cuMemPoolDestroy, , 11020)                                                                   \
    X(cuMemPoolTrimTo, , 11020)                                                                    \
    X(cuMemAllocAsync, , 11020)                                                                    \
    X(cuMemAllocAsync, _ptsz, 11020)                                                               \
    X(cuMemAllocFromPoolAsync, , 11020)                                                            \
    X(cuMemAllocFromPoolAsync, _ptsz, 11020)                                                       \
    X(cuMemFreeAsync, , 11020)                                                                     \
    X(cuMemFreeAsync, _ptsz, 11020)                                                                \
    X(cuCtxSynchronize, , 2000)                                                                    \
    X(cuCtxSynchronize, _v2, 13000)                                                                \
    X(cuStreamSynchronize, , 2000)                                                                 \
    X(cuStreamSynchronize, _ptsz, 7000)                                                            \
    X(cuEventSynchronize, , 2000)                                                                  \
    X(cuStreamBeginCapture, , 10000)                                                               \
    X(cuStreamBeginCapture, _ptsz, 10000)                                                          \
    X(cuStreamBeginCapture, _v2, 10010)                                                            \
    X(cuStreamBeginCapture, _v2_ptsz, 10010)                                                       \
    X(cuStreamBeginCaptureToGraph, , 12030)                                                        \
    X(cuStreamBeginCaptureToGraph, _ptsz, 12030)                                                   \
    X(cuStreamEndCapture, , 10000)                                                                 \
    X(cuStreamEndCapture, _ptsz, 10000)                                                            \
    X(cuGraphAddMemAllocNode, , 11040)                                                             \
    X(cuGraphAddNode, , 12020)                                                                     \
    X(cuGraphAddNode, _v2, 12030)                                                                  \
    X(cuGraphAddNode, _v3, 13040)                                                                  \
    X(cuGraphUpload, , 11010)                                                                      \
    X(cuGraphUpload, _ptsz, 11010)                                                                 \
    X(cuGraphLaunch, , 10000)                                                                      \
    X(cuGraphLaunch, _ptsz, 10000)                                                                 \
    X(cuDeviceGraphMemTrim, , 11040)                                                               \
    X(cuLaunchKernel, , 4000)                                                                      \
    X(cuLaunchKernel, _ptsz, 7000)                                                                 \
    X(cuLaunchKernelEx, , 11060)                                                                   \
    X(cuLaunchKernelEx, _ptsz, 11060)                                                              \
    X(cuLaunchCooperativeKernel, , 9000)                                                           \
    X(cuLaunchCooperativeKernel, _ptsz, 9000)                                                      \
    X(nvmlDeviceGetCount, , 0)                                                                     \
    X(nvmlDeviceGetCount, _v2, 0)                                                                  \
    X(nvmlDeviceGetHandleByIndex, , 0)                                                             \
    X(nvmlDeviceGetHandleByIndex, _v2, 0)                                                          \
    X(nvmlDeviceGetComputeRunningProcesses, , 0)                                                   \
    X(nvmlDeviceGetMemoryInfo, , 0)                                                                \
    X(nvmlDeviceGetMemoryInfo, _v2, 0)

/* The guard calls these functions, but does not wrap them. */
#define CALLED_FUNCTIONS(X)                                                                        \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuDeviceGetGraphMemAttribute)                                                                \
    X(cuDeviceGetUuid)                                                                             \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuMemPoolGetAttribute)                                                                       \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamIsCapturing)                                                                         \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(nvmlDeviceGetHandleByUUID)                                                                   \
    X(nvmlDeviceGetUUID)

#define WRAPPED_ID(name, suffix, since) ID_##name##suffix,
#define CALLED_ID(symbol) ID_##symbol,
enum function_id { WRAPPED_FUNCTIONS(WRAPPED_ID) CALLED_FUNCTIONS(CALLED_ID) FUNCTION_COUNT };

/* Gives the real function. If there is none, it gives a stub that returns a "not found" error. */
#define REAL(symbol) ((__typeof__(symbol) *)real_function(ID_##symbol))

extern void *_Atomic real_functions[FUNCTION_COUNT];
void *find_real_function(enum function_id id);

static inline void *real_function(enum function_id id)
{
    void *function = real_functions[id];
    return function ? function : find_real_function(id);
}

/* Returns the driver's own definition, or NULL. It never loads the driver. */
void *find_in_driver(const char *symbol);

/* Returns the definition that follows the guard's in the loader's order, or NULL. */
void *find_next(const char *symbol);
