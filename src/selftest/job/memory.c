#include "selftest/job/memory.h"

#include "base/alloc.h"
#include "base/text.h"
#include "selftest/job/protocol.h"

/* All the kinds share one signature, and few use the device. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
    ATTACH_GLOBAL = 1, /* CU_MEM_ATTACH_GLOBAL */
    NON_BLOCKING = 1,  /* CU_STREAM_NON_BLOCKING */
    ROW = 4000,        /* bytes, which the driver pads */
    PADDED_ROW = 4096,
    ARRAY_WIDTH = 4096,
};

static int take_plain(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    return CUDA(cuda, err, cuMemAlloc, &block->address, SELFTEST_BLOCK);
}

static int take_pitched(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    size_t pitch;
    return CUDA(cuda, err, cuMemAllocPitch, &block->address, &pitch, ROW,
                SELFTEST_BLOCK / PADDED_ROW, sizeof(float));
}

static int take_managed(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    return CUDA(cuda, err, cuMemAllocManaged, &block->address, SELFTEST_BLOCK, ATTACH_GLOBAL);
}

static int release_plain(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    return CUDA(cuda, err, cuMemFree, block->address);
}

static int take_array(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    CUDA_ARRAY_DESCRIPTOR shape = {ARRAY_WIDTH, SELFTEST_BLOCK / ARRAY_WIDTH / sizeof(float),
                                   CU_AD_FORMAT_FLOAT, 1};
    return CUDA(cuda, err, cuArrayCreate, &block->array, &shape);
}

static int release_array(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    return CUDA(cuda, err, cuArrayDestroy, block->array);
}

static int take_pooled(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    return CUDA(cuda, err, cuMemAllocAsync, &block->address, SELFTEST_BLOCK, NULL);
}

static int release_pooled(struct cuda *cuda, CUdevice device, struct block *block,
                          struct error *err)
{
    if (CUDA(cuda, err, cuMemFreeAsync, block->address, NULL) < 0)
        return -1;
    return CUDA(cuda, err, cuStreamSynchronize, NULL);
}

/* The handle is released at once, so that the mapping alone keeps the memory. */
static int take_virtual(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemGenericAllocationHandle handle = 0;
    if (CUDA(cuda, err, cuMemCreate, &handle, SELFTEST_BLOCK, &properties, 0) < 0)
        return -1;
    int result = CUDA(cuda, err, cuMemAddressReserve, &block->address, SELFTEST_BLOCK, 0, 0, 0);
    if (result == 0 &&
        (result = CUDA(cuda, err, cuMemMap, block->address, SELFTEST_BLOCK, 0, handle, 0)) < 0)
        cuda->cuMemAddressFree(block->address, SELFTEST_BLOCK);
    cuda->cuMemRelease(handle);
    return result;
}

static int release_virtual(struct cuda *cuda, CUdevice device, struct block *block,
                           struct error *err)
{
    if (CUDA(cuda, err, cuMemUnmap, block->address, SELFTEST_BLOCK) < 0)
        return -1;
    return CUDA(cuda, err, cuMemAddressFree, block->address, SELFTEST_BLOCK);
}

static int capture_allocation(struct cuda *cuda, CUstream stream, struct block *block,
                              struct error *err)
{
    CUgraph graph = NULL;
    if (CUDA(cuda, err, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL) < 0)
        return -1;
    int result = CUDA(cuda, err, cuMemAllocAsync, &block->address, SELFTEST_BLOCK, stream);
    if (result < 0)
        cuda->cuStreamEndCapture(stream, &graph);
    else if ((result = CUDA(cuda, err, cuStreamEndCapture, stream, &graph)) == 0)
        result = CUDA(cuda, err, cuGraphInstantiateWithFlags, &block->graph, graph, 0);
    if (graph)
        cuda->cuGraphDestroy(graph);
    return result;
}

/* Each block is a graph that allocates and does not free, so that the blocks add up. */
static int take_in_graph(struct cuda *cuda, CUdevice device, struct block *block, struct error *err)
{
    CUstream stream = NULL;
    if (CUDA(cuda, err, cuStreamCreate, &stream, NON_BLOCKING) < 0)
        return -1;
    int result = -1;
    if (capture_allocation(cuda, stream, block, err) == 0 &&
        CUDA(cuda, err, cuGraphLaunch, block->graph, stream) == 0)
        result = CUDA(cuda, err, cuStreamSynchronize, stream);
    if (result < 0 && block->graph)
        cuda->cuGraphExecDestroy(block->graph);
    cuda->cuStreamDestroy(stream);
    return result;
}

static int release_in_graph(struct cuda *cuda, CUdevice device, struct block *block,
                            struct error *err)
{
    if (CUDA(cuda, err, cuMemFree, block->address) < 0 ||
        CUDA(cuda, err, cuGraphExecDestroy, block->graph) < 0)
        return -1;
    return CUDA(cuda, err, cuDeviceGraphMemTrim, device);
}

const struct kind *kind_named(const char *name)
{
    static const struct kind kinds[] = {
        {"plain", take_plain, release_plain},        {"pitched", take_pitched, release_plain},
        {"managed", take_managed, release_plain},    {"arrays", take_array, release_array},
        {"pools", take_pooled, release_pooled},      {"virtual", take_virtual, release_virtual},
        {"graphs", take_in_graph, release_in_graph},
    };
    for (size_t i = 0; i < LENGTH(kinds); i++)
        if (streq(kinds[i].name, name))
            return &kinds[i];
    return NULL;
}
