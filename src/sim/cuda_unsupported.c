/*
 * Functions that exist but are not simulated. cuda.core refuses to start on a driver that lacks any
 * of them, even in a program that calls none. They ignore their arguments, so they share one body.
 */
#include "sim/cuda_core.h"

static CUresult refuse(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define UNSUPPORTED(name)                                                                          \
    CUresult name(void) __attribute__((alias("refuse"), visibility("default")))

UNSUPPORTED(cuCtxFromGreenCtx);
UNSUPPORTED(cuDevResourceGenerateDesc);
UNSUPPORTED(cuGreenCtxCreate);
UNSUPPORTED(cuGreenCtxDestroy);
UNSUPPORTED(cuGreenCtxStreamCreate);

UNSUPPORTED(cuIpcOpenEventHandle);
UNSUPPORTED(cuMemPoolImportFromShareableHandle);
UNSUPPORTED(cuMemPoolImportPointer);
UNSUPPORTED(cuMemPoolSetAccess);

UNSUPPORTED(cuGraphChildGraphNodeGetGraph);
UNSUPPORTED(cuGraphExecUpdate_v2);
UNSUPPORTED(cuGraphInstantiateWithParams);
UNSUPPORTED(cuGraphNodeFindInClone);
UNSUPPORTED(cuGraphNodeSetParams);
UNSUPPORTED(cuGraphReleaseUserObject);
UNSUPPORTED(cuGraphRetainUserObject);
UNSUPPORTED(cuUserObjectCreate);
UNSUPPORTED(cuUserObjectRelease);

UNSUPPORTED(cuGraphicsUnmapResources);
UNSUPPORTED(cuGraphicsUnregisterResource);
UNSUPPORTED(cuMipmappedArrayGetLevel);
UNSUPPORTED(cuSurfObjectCreate);
UNSUPPORTED(cuSurfObjectDestroy);
UNSUPPORTED(cuTexObjectCreate);
UNSUPPORTED(cuTexObjectDestroy);

UNSUPPORTED(cuLibraryLoadFromFile);
UNSUPPORTED(cuLinkDestroy);
