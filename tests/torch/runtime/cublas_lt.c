/* The calls of cuBLASLt whose answers PyTorch reads. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint64_t algo[8];
    size_t workspaceSize;
    int state;
    float wavesCount;
    int reserved[4];
} cublasLtMatmulHeuristicResult_t;

size_t cublasLtGetVersion(void)
{
    return 130100;
}

/* There is always one algorithm, and it needs no workspace. */
int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                   void *d, void *preference, int wanted,
                                   cublasLtMatmulHeuristicResult_t *results, int *count)
{
    results[0] = (cublasLtMatmulHeuristicResult_t){0};
    *count = 1;
    return 0;
}

/* JAX calls the rest and PyTorch does not, so they have no defaults. */
int cublasLtCreate(void **handle)
{
    static char only;
    *handle = &only;
    return 0;
}

int cublasLtMatrixLayoutGetAttribute(void *layout, int attribute, void *value, size_t size,
                                     size_t *written)
{
    memset(value, 0, size);
    if (written)
        *written = size;
    return 0;
}
