/* The simulated calls that work before cuInit(): versions, error texts and function lookup. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "sim/cuda_core.h"

/* The CUDA version that introduced each suffixed ABI. Older versions get the plain name. */
static const struct revision {
    const char *name;
    int since;
    const char *suffix;
} revisions[] = {
    {"cuArray3DCreate", 3020, "_v2"},
    {"cuArrayCreate", 3020, "_v2"},
    {"cuCtxCreate", 3020, "_v2"},
    {"cuCtxCreate", 11040, "_v3"},
    {"cuCtxCreate", 12050, "_v4"},
    {"cuCtxDestroy", 4000, "_v2"},
    {"cuCtxGetDevice", 13000, "_v2"},
    {"cuCtxPopCurrent", 4000, "_v2"},
    {"cuCtxPushCurrent", 4000, "_v2"},
    {"cuCtxSynchronize", 13000, "_v2"},
    {"cuDeviceGetUuid", 11040, "_v2"},
    {"cuDevicePrimaryCtxRelease", 11000, "_v2"},
    {"cuDevicePrimaryCtxReset", 11000, "_v2"},
    {"cuDeviceTotalMem", 3020, "_v2"},
    {"cuEventDestroy", 4000, "_v2"},
    {"cuEventElapsedTime", 12080, "_v2"},
    {"cuGetProcAddress", 12000, "_v2"},
    {"cuGraphAddNode", 12030, "_v2"},
    {"cuGraphAddNode", 13040, "_v3"},
    {"cuGraphExecUpdate", 12000, "_v2"},
    {"cuIpcOpenMemHandle", 11000, "_v2"},
    {"cuMemAlloc", 3020, "_v2"},
    {"cuMemAllocHost", 3020, "_v2"},
    {"cuMemAllocPitch", 3020, "_v2"},
    {"cuMemFree", 3020, "_v2"},
    {"cuMemGetInfo", 3020, "_v2"},
    {"cuMemHostRegister", 6050, "_v2"},
    {"cuMemcpyDtoDAsync", 3020, "_v2"},
    {"cuMemcpyDtoH", 3020, "_v2"},
    {"cuMemcpyDtoHAsync", 3020, "_v2"},
    {"cuMemcpyHtoD", 3020, "_v2"},
    {"cuMemcpyHtoDAsync", 3020, "_v2"},
    {"cuMemsetD8", 3020, "_v2"},
    {"cuStreamBeginCapture", 10010, "_v2"},
    {"cuStreamDestroy", 4000, "_v2"},
    {"cuStreamGetCtx", 12050, "_v2"},
};

static const struct error_text {
    CUresult error;
    const char *name, *text;
} error_texts[] = {
#define TEXT(error, text)                                                                          \
    {                                                                                              \
        error, #error, text                                                                        \
    }
    TEXT(CUDA_SUCCESS, "no error"),
    TEXT(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    TEXT(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    TEXT(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialized"),
    TEXT(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
    TEXT(CUDA_ERROR_NO_DEVICE, "no device is visible"),
    TEXT(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    TEXT(CUDA_ERROR_INVALID_CONTEXT, "no valid context"),
    TEXT(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    TEXT(CUDA_ERROR_ILLEGAL_STATE, "not allowed in this state"),
    TEXT(CUDA_ERROR_NOT_FOUND, "not found"),
    TEXT(CUDA_ERROR_NOT_READY, "the work is not finished"),
    TEXT(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is already pinned"),
    TEXT(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not pinned"),
    TEXT(CUDA_ERROR_NOT_SUPPORTED, "not simulated"),
    TEXT(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the library and the driver differ in version"),
    TEXT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed while a stream is capturing"),
    TEXT(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static struct error_text describe(CUresult error)
{
    for (size_t i = 0; i < COUNT_OF(error_texts); i++)
        if (error_texts[i].error == error)
            return error_texts[i];
    return (struct error_text){error};
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    return name && (*name = describe(error).name) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return text && (*text = describe(error).text) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *version)
{
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    *version = DRIVER_CUDA_VERSION;
    return CUDA_SUCCESS;
}

/* NVIDIA's runtime needs private tables from this call, so programs that use it stop here. */
CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    (void)table, (void)id;
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *find_export(const char *name, const char *suffix, const char *variant)
{
    static void *_Atomic self;
    if (!self)
        self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, variant);
    void *function = self && strncmp(name, "cu", 2) == 0 ? dlsym(self, symbol) : NULL;
    dlerror();
    return function;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    if (!name || !function || version > DRIVER_CUDA_VERSION)
        return CUDA_ERROR_INVALID_VALUE;
    const char *suffix = "";
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(revisions); i++) {
        if (strcmp(revisions[i].name, name) != 0)
            continue;
        known = true;
        if (revisions[i].since <= version)
            suffix = revisions[i].suffix;
    }

    *function = NULL;
    if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        *function = find_export(name, suffix, "_ptsz");
    if (!*function)
        *function = find_export(name, suffix, "");
    if (status)
        *status = *function           ? CU_GET_PROC_ADDRESS_SUCCESS
                  : known && !*suffix ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                      : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}
