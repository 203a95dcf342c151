/* The calls of cuBLASLt whose answers PyTorch reads. */
#include <stddef.h>
#include <stdint.h>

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
