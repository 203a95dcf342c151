/*
 * A library that a user might preload: it wraps cuMemAlloc and reports each call. It finds the next
 * definition with RTLD_NEXT or, if INTERPOSER_BY_HANDLE is set, in the driver. It is also opened as
 * a plug-in, to make lookups whose answer depends on who asks.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/cuda.h"

#pragma GCC visibility push(default)
int finds_itself(void);
int finds_next(void);
int cudnnCreate(void);
#pragma GCC visibility pop

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    void *handle = getenv("INTERPOSER_BY_HANDLE") ? dlopen("libcuda.so.1", RTLD_NOW) : RTLD_NEXT;
    __typeof__(cuMemAlloc_v2) *next = (__typeof__(next))dlsym(handle, "cuMemAlloc_v2");
    fputs("interposed\n", stderr);
    return next ? next(address, size) : CUDA_ERROR_NOT_FOUND;
}

int finds_itself(void)
{
    return dlsym(RTLD_DEFAULT, "finds_itself") != NULL;
}

int finds_next(void)
{
    return dlsym(RTLD_NEXT, "puts") != NULL && dlsym(RTLD_NEXT, "finds_next") == NULL;
}

int cudnnCreate(void)
{
    return 9;
}
