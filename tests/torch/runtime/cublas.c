/* The calls of cuBLAS whose answers PyTorch reads. Each returns 0 for success. */
#include <stdlib.h>

enum { CUBLAS_STATUS_ALLOC_FAILED = 3 };

/* PyTorch keeps a workspace for each handle, so handles must differ. */
int cublasCreate_v2(void **handle)
{
    return (*handle = malloc(1)) ? 0 : CUBLAS_STATUS_ALLOC_FAILED;
}

int cublasDestroy_v2(void *handle)
{
    free(handle);
    return 0;
}

int cublasGetMathMode(void *handle, int *mode)
{
    *mode = 0;
    return 0;
}

int cublasGetPointerMode_v2(void *handle, int *mode)
{
    *mode = 0;
    return 0;
}
