/*
 * The calls of cuDNN whose answers PyTorch reads. Each returns 0 for success. Every operation has
 * one engine, which needs no workspace.
 */
#include <stdint.h>
#include <stdlib.h>

enum {
    VERSION = 91900,
    CUDNN_STATUS_ALLOC_FAILED = 4004,
    CUDNN_TYPE_INT64 = 3,
    CUDNN_ATTR_ENGINEHEUR_RESULTS = 202,
    CUDNN_ATTR_ENGINECFG_ENGINE = 300,
    CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT = 802,
};

size_t cudnnGetVersion(void)
{
    return VERSION;
}

/* The properties are the major version, the minor one and the patch level. */
int cudnnGetProperty(int property, int *value)
{
    *value = property == 0 ? VERSION / 10000 : property == 1 ? VERSION / 100 % 100 : VERSION % 100;
    return 0;
}

/* JAX calls this and PyTorch does not, so it has no default. */
int cudnnDestroy(void *handle)
{
    return 0;
}

size_t cudnnGetCudartVersion(void)
{
    return 13000;
}

int cudnnBackendCreateDescriptor(int type, void **descriptor)
{
    return (*descriptor = malloc(1)) ? 0 : CUDNN_STATUS_ALLOC_FAILED;
}

int cudnnBackendDestroyDescriptor(void *descriptor)
{
    free(descriptor);
    return 0;
}

/* Where the elements are descriptors, the caller has made them, and they are left as they are. */
int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t wanted, int64_t *count,
                             void *elements)
{
    if (count)
        *count = type == CUDNN_TYPE_INT64 || name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
                 name == CUDNN_ATTR_ENGINECFG_ENGINE;
    if (type == CUDNN_TYPE_INT64 && wanted && elements)
        *(int64_t *)elements = name == CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT;
    return 0;
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void *handle, int mode, int operations,
                                                             void *x, void *z, void *y, void *scale,
                                                             void *activation, size_t *size)
{
    *size = 0;
    return 0;
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void *handle, int mode, int operations,
                                                      void *x, void *y, void *dy, void *dz,
                                                      void *dx, void *scale, void *activation,
                                                      size_t *size)
{
    *size = 0;
    return 0;
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode, int operations,
                                                         void *activation, void *x, size_t *size)
{
    *size = 0;
    return 0;
}
