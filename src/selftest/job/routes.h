/* A route is one of the ways in which a program finds the driver's functions. */
#pragma once

#include "base/error.h"
#include "driver/cuda.h"

/* X(name, suffix, version): the exported symbol, and the version at which it is looked up. */
#define CUDA_CALLS(X)                                                                              \
    X(cuInit, , 2000)                                                                              \
    X(cuGetErrorName, , 6000)                                                                      \
    X(cuDeviceGet, , 2000)                                                                         \
    X(cuDeviceGetUuid, , 9020)                                                                     \
    X(cuDeviceTotalMem, _v2, 3020)                                                                 \
    X(cuDevicePrimaryCtxRetain, , 7000)                                                            \
    X(cuDevicePrimaryCtxRelease, , 7000)                                                           \
    X(cuCtxSetCurrent, , 4000)                                                                     \
    X(cuMemGetInfo, _v2, 3020)                                                                     \
    X(cuMemAlloc, _v2, 3020)                                                                       \
    X(cuMemAllocPitch, _v2, 3020)                                                                  \
    X(cuMemAllocManaged, , 6000)                                                                   \
    X(cuMemFree, _v2, 3020)                                                                        \
    X(cuArrayCreate, _v2, 3020)                                                                    \
    X(cuArrayDestroy, , 2000)                                                                      \
    X(cuMemAllocAsync, , 11020)                                                                    \
    X(cuMemFreeAsync, , 11020)                                                                     \
    X(cuMemCreate, , 10020)                                                                        \
    X(cuMemRelease, , 10020)                                                                       \
    X(cuMemAddressReserve, , 10020)                                                                \
    X(cuMemAddressFree, , 10020)                                                                   \
    X(cuMemMap, , 10020)                                                                           \
    X(cuMemUnmap, , 10020)                                                                         \
    X(cuStreamCreate, , 2000)                                                                      \
    X(cuStreamDestroy, _v2, 4000)                                                                  \
    X(cuStreamSynchronize, , 2000)                                                                 \
    X(cuStreamBeginCapture, _v2, 10010)                                                            \
    X(cuStreamEndCapture, , 10000)                                                                 \
    X(cuGraphInstantiateWithFlags, , 11040)                                                        \
    X(cuGraphLaunch, , 10000)                                                                      \
    X(cuGraphDestroy, , 10000)                                                                     \
    X(cuGraphExecDestroy, , 10000)                                                                 \
    X(cuDeviceGraphMemTrim, , 11040)

/* The functions that one route found. A function that the driver lacks is NULL. */
struct cuda {
#define CUDA_FIELD(name, suffix, version)                                                          \
    __typeof__(name##suffix) *name; /* NOLINT(bugprone-macro-parentheses) */
    CUDA_CALLS(CUDA_FIELD)
#undef CUDA_FIELD
    CUresult result; /* of the latest call */
};

/*
 * The routes are "linked", "dlsym", "lookup", "per-thread" and "runtime". "lookup" uses
 * cuGetProcAddress, and "per-thread" asks it for the per-thread stream's variants. "runtime" uses
 * the newest method that works, as NVIDIA's runtime does.
 */
int cuda_find(struct cuda *cuda, const char *route, struct error *err);

/* Calls one of the functions. It gives 0, or -1 with the call and its error named in `err`. */
#define CUDA(cuda, err, name, ...)                                                                 \
    ((cuda)->name ? cuda_check(cuda, (cuda)->name(__VA_ARGS__), #name, err)                        \
                  : cuda_lacks(cuda, #name, err))

int cuda_check(struct cuda *cuda, CUresult result, const char *name, struct error *err);
int cuda_lacks(struct cuda *cuda, const char *name, struct error *err);
