/* Loads and starts the driver, and tracks each thread's context and last error. */
#include "driver.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>

/* The last version in which cuCtxSynchronize and cuCtxGetDevice take no context. */
enum { ABI_VERSION = 12080 };

struct driver driver;
static __typeof__(cuGetProcAddress) *get_proc_address;
static _Thread_local cudaError_t last_error;

static void *require(const char *name)
{
    void *function = NULL;
    get_proc_address(name, &function, ABI_VERSION, 0, NULL);
    if (!function)
        errx(1, "the driver has no %s, which the stand-in for the CUDA runtime needs", name);
    return function;
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library || !(get_proc_address = dlsym(library, "cuGetProcAddress_v2")))
        return;
#define FIND(name) driver.name = require(#name);
    DRIVER_FUNCTIONS(FIND)
#undef FIND
}

CUresult driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return get_proc_address ? CUDA_SUCCESS : (CUresult)cudaErrorInsufficientDriver;
}

static CUresult start_result;

static void start(void)
{
    if (!(start_result = driver_load()))
        start_result = driver.cuInit(0);
}

CUresult driver_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_result;
}

CUresult driver_select(int device)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static CUcontext primaries[MAX_DEVICES];
    if (device < 0 || device >= MAX_DEVICES)
        return CUDA_ERROR_INVALID_DEVICE;
    CUresult result = driver_start();
    pthread_mutex_lock(&lock);
    if (!result && !primaries[device])
        result = driver.cuDevicePrimaryCtxRetain(&primaries[device], device);
    pthread_mutex_unlock(&lock);
    return result ? result : driver.cuCtxSetCurrent(primaries[device]);
}

CUresult driver_enter(void)
{
    CUcontext context = NULL;
    CUresult result = driver_start();
    if (!result)
        result = driver.cuCtxGetCurrent(&context);
    return result || context ? result : driver_select(0);
}

cudaError_t report(CUresult result)
{
    if (result)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    const char *name;
    return driver_load() || driver.cuGetErrorName((CUresult)error, &name) ? "unrecognized" : name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    const char *text;
    return driver_load() || driver.cuGetErrorString((CUresult)error, &text) ? "unrecognized" : text;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = 0;
    return driver_load() ? cudaSuccess : report(driver.cuDriverGetVersion(driverVersion));
}

static CUresult not_simulated(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* PyTorch requires some functions that it seldom calls, so none is reported missing. */
cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned int cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus)
{
    TRY(driver_start());
    TRY(get_proc_address(symbol, funcPtr, cudaVersion, flags, NULL));
    if (!*funcPtr)
        *funcPtr = not_simulated;
    if (driverStatus)
        *driverStatus = cudaDriverEntryPointSuccess;
    return cudaSuccess;
}
