/*
 * A libcuda.so.1 unlike any that the guard knows. It lacks nearly every call, and from version
 * 14000 its cuMemAlloc is another function.
 */
#include <stdbool.h>
#include <string.h>

#include "driver/cuda.h"

static int old_function(void)
{
    return 13;
}

static int new_function(void)
{
    return 14;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    (void)flags;
    bool changed = strcmp(name, "cuMemAlloc") == 0 && version >= 14000;
    *function = changed ? (void *)new_function : (void *)old_function;
    if (status)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    return CUDA_SUCCESS;
}
