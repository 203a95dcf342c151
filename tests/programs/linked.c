/*
 * A program linked with -lcuda. It allocates each size in its arguments and prints the result. For
 * the argument "launch" it launches a kernel in each of six ways.
 */
#include <stdio.h>
#include <string.h>

#include "gpu.h"

static void launch(void)
{
    CUmodule module;
    CUfunction kernel;
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1};
    gpu_must(cuModuleLoadData(&module, ""), "cuModuleLoadData");
    gpu_must(cuModuleGetFunction(&kernel, module, "empty"), "cuModuleGetFunction");
    printf("%d\n", cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    printf("%d\n", cuLaunchKernel_ptsz(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    printf("%d\n", cuLaunchKernelEx(&config, kernel, NULL, NULL));
    printf("%d\n", cuLaunchKernelEx_ptsz(&config, kernel, NULL, NULL));
    printf("%d\n", cuLaunchCooperativeKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL));
    printf("%d\n", cuLaunchCooperativeKernel_ptsz(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL));
}

int main(int argc, char **argv)
{
    CUcontext context;
    CUdeviceptr address;
    gpu_must(cuInit(0), "cuInit");
    gpu_must(cuCtxCreate_v2(&context, 0, 0), "cuCtxCreate");
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "launch") == 0)
            launch();
        else
            printf("%d\n", cuMemAlloc_v2(&address, parse_bytes(argv[i])));
    }
    return 0;
}
