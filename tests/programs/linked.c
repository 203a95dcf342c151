/* Allocates each size in its arguments and prints the result, as a program linked with -lcuda. */
#include <stdio.h>

#include "gpu.h"

int main(int argc, char **argv)
{
    CUcontext context;
    CUdeviceptr address;
    gpu_must(cuInit(0), "cuInit");
    gpu_must(cuCtxCreate_v2(&context, 0, 0), "cuCtxCreate");
    for (int i = 1; i < argc; i++)
        printf("%d\n", cuMemAlloc_v2(&address, parse_bytes(argv[i])));
    return 0;
}
