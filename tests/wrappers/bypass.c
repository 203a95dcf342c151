/*
 * A user's own preload that leads one route to the driver past the guard. The fault names the
 * route: "linked", "dlsym" or "lookup".
 */
#include <string.h>

#include "driver/cuda.h"
#include "fault.h"

typedef void *dlsym_function(void *handle, const char *name);

/* The guard does not watch dlvsym(). */
static void *in_libc(void *handle, const char *name)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    dlsym_function *own = NULL;
    for (size_t i = 0; !own && i < sizeof versions / sizeof *versions; i++)
        own = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return own ? own(handle, name) : NULL;
}

static void *in_driver(const char *name)
{
    return in_libc(dlopen("libcuda.so.1", RTLD_NOW), name);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    __typeof__(cuMemAlloc_v2) *next = in_libc(RTLD_NEXT, "cuMemAlloc_v2");
    if (!next || has_fault("linked"))
        next = in_driver("cuMemAlloc_v2");
    return next(address, size);
}

static __typeof__(cuGetProcAddress_v2) *guards_lookup;

static CUresult look_up(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status)
{
    CUresult result = guards_lookup(name, function, version, flags, status);
    if (strcmp(name, "cuMemAlloc") == 0)
        *function = in_driver("cuMemAlloc_v2");
    if (strcmp(name, "cuGetProcAddress") == 0)
        *function = look_up;
    return result;
}

__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    dlsym_function *next = in_libc(RTLD_NEXT, "dlsym");
    /* A sanitizer looks up strcmp() and the like as it starts, and they cannot be called yet. */
    if (name[0] != 'c' || name[1] != 'u')
        return next(handle, name);
    if (strcmp(name, "cuMemAlloc_v2") == 0 && has_fault("dlsym"))
        return in_libc(handle, name);
    if (strcmp(name, "cuGetProcAddress_v2") != 0 || !has_fault("lookup"))
        return next(handle, name);
    guards_lookup = next(handle, name);
    return look_up;
}
