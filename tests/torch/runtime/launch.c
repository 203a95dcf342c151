/*
 * Kernels, none of which computes anything. Each launch keeps the GPU busy for as many microseconds
 * as BERTH_TEST_LAUNCH_US says. The calls that begin with two underscores are those that nvcc
 * emits, as crt/host_runtime.h and crt/device_functions.h declare them.
 */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

#include "driver.h"

static uint64_t launch_nanoseconds;

static void read_launch_time(void)
{
    const char *text = getenv("BERTH_TEST_LAUNCH_US");
    if (!text)
        return;
    char *end;
    double microseconds = strtod(text, &end);
    if (*end || !(microseconds >= 0))
        errx(2, "BERTH_TEST_LAUNCH_US is '%s'; set it to a number of microseconds", text);
    launch_nanoseconds = microseconds * 1000;
}

static cudaError_t launch(cudaStream_t stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local CUfunction spins[MAX_DEVICES];
    pthread_once(&once, read_launch_time);
    CUdevice device;
    TRY(driver_enter());
    TRY(driver.cuCtxGetDevice(&device));
    if (!spins[device]) {
        CUmodule module;
        TRY(driver.cuModuleLoadData(&module, ""));
        TRY(driver.cuModuleGetFunction(&spins[device], module, "spin"));
    }
    void *arguments[] = {&launch_nanoseconds};
    return report(
        driver.cuLaunchKernel(spins[device], 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    return launch(stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                                        size_t sharedMem, cudaStream_t stream)
{
    return launch(stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args)
{
    return launch(config->stream);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_size, cudaStream_t stream)
{
    return launch(stream);
}

/* The launch configuration between <<< and >>>, saved until the launch. */
static _Thread_local cudaLaunchConfig_t pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_size, cudaStream_t stream)
{
    pushed = (cudaLaunchConfig_t){
        .gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared_size, .stream = stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_size,
                                       cudaStream_t *stream)
{
    *grid = pushed.gridDim;
    *block = pushed.blockDim;
    *shared_size = pushed.dynamicSmemBytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

/* This runs when PyTorch is imported, so it must not start the driver. */
void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    *attr = (struct cudaFuncAttributes){
        .maxThreadsPerBlock = 1024, .ptxVersion = 80, .binaryVersion = 80};
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func,
                                                          int blockSize, size_t dynamicSMemSize)
{
    *numBlocks = 2;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func,
                                                                   int blockSize,
                                                                   size_t dynamicSMemSize,
                                                                   unsigned int flags)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize,
                                                         dynamicSMemSize);
}

/* Copies finish before they return, so a host function can run at once. */
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    fn(userData);
    return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                  void *userData, unsigned int flags)
{
    callback(stream, cudaSuccess, userData);
    return cudaSuccess;
}
