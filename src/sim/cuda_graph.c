/*
 * Simulated graphs and stream capture. A graph holds only memory nodes. Its memory is allocated on
 * upload and kept until a trim.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "sim/cuda_core.h"

struct CUgraphNode_st {
    CUdeviceptr address;
    uint64_t size;
    bool freed; /* by a later node of the same graph */
    CUgraphNode next;
};

struct CUgraph_st {
    struct device *device;
    CUgraphNode allocations;
    uint64_t held, peak;  /* bytes allocated after the last node, and the most at any node */
    int references;       /* each executable graph holds one */
    bool frees_on_launch; /* a launch first frees what the last one left allocated */
};

CUresult graph_allocate(CUgraph graph, struct device *device, uint64_t size, CUdeviceptr *address)
{
    if (!device || (graph->device && graph->device != device))
        return CUDA_ERROR_NOT_SUPPORTED;
    CUgraphNode node = size <= unit_total(&sim_state, device->unit) ? malloc(sizeof *node) : NULL;
    if (!node)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = reserve_addresses(size);
    *node = (struct CUgraphNode_st){*address, size, .next = graph->allocations};
    graph->allocations = node;
    graph->device = device;
    graph->held += size;
    graph->peak = MAX(graph->peak, graph->held);
    return CUDA_SUCCESS;
}

CUresult graph_free(CUgraph graph, CUdeviceptr address)
{
    for (CUgraphNode node = graph->allocations; node; node = node->next) {
        if (node->address == address && !node->freed) {
            node->freed = true;
            graph->held -= node->size;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned int flags)
{
    CUDA_CALL(cuda_check(graph && !flags));
    if (!(*graph = calloc(1, sizeof **graph)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*graph)->references = 1;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    CUDA_CALL(cuda_check(graph));
    if (--graph->references)
        return CUDA_SUCCESS;
    for (CUgraphNode node = graph->allocations, next; node; node = next) {
        next = node->next;
        free(node);
    }
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    CUDA_CALL(cuda_check_stream(stream, mode <= CU_STREAM_CAPTURE_MODE_RELAXED));
    if (!stream || stream == CU_STREAM_LEGACY)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    stream = resolve_stream(stream);
    return stream->capture ? CUDA_ERROR_ILLEGAL_STATE : cuGraphCreate(&stream->capture, 0);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    CUDA_CALL(cuda_check_stream(stream, graph));
    stream = resolve_stream(stream);
    *graph = stream->capture;
    stream->capture = NULL;
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    CUDA_CALL(cuda_check(node && graph && (after || !count) && params && params->bytesize));
    CUdevice device = params->poolProps.location.id;
    CUresult result = cuda_check_device(device, true);
    if (!result)
        result = graph_allocate(graph, &devices[device], params->bytesize, &params->dptr);
    *node = graph->allocations;
    return result;
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                               size_t count, CUdeviceptr address)
{
    CUDA_CALL(cuda_check(node && graph && (after || !count)));
    *node = graph->allocations;
    return graph_free(graph, address);
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *params)
{
    CUDA_CALL(cuda_check(params));
    if (params->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        return CUDA_ERROR_NOT_SUPPORTED;
    return cuGraphAddMemAllocNode(node, graph, after, count, &params->alloc);
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params)
{
    return edges ? CUDA_ERROR_NOT_SUPPORTED : cuGraphAddNode(node, graph, after, count, params);
}
SAME_AS(cuGraphAddNode_v3, cuGraphAddNode_v2);

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    CUDA_CALL(cuda_check(exec && graph));
    if (flags & ~(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                  CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY))
        return CUDA_ERROR_NOT_SUPPORTED;
    graph->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    graph->references++;
    *exec = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    return cuGraphDestroy((CUgraph)exec);
}

/* Returns the bytes that the next launch will free before it allocates again. */
static uint64_t freed_on_launch(CUgraph graph)
{
    uint64_t bytes = 0;
    for (CUgraphNode node = graph->allocations; node && graph->frees_on_launch; node = node->next)
        bytes += block_find(node->address) ? node->size : 0;
    return bytes;
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, exec));
    CUgraph graph = (CUgraph)exec;
    struct device *device = graph->device;
    uint64_t needed = device ? device->graph_used - freed_on_launch(graph) + graph->peak : 0;
    if (!device || needed <= device->graph_reserved)
        return CUDA_SUCCESS;
    CUresult result = device_allocate(device, needed - device->graph_reserved);
    if (result == CUDA_SUCCESS)
        device->graph_reserved = needed;
    return result;
}

static void release_to_graphs(struct block *block)
{
    ((struct device *)block->source)->graph_used -= block->size;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    CUDA_CALL(cuGraphUpload(exec, stream));
    CUgraph graph = (CUgraph)exec;
    for (CUgraphNode node = graph->allocations; node; node = node->next) {
        if (node->freed || (graph->frees_on_launch && block_find(node->address)))
            continue;
        if (!block_add((struct block){node->address, node->size, .source = graph->device,
                                      release_to_graphs}))
            return CUDA_ERROR_INVALID_VALUE; /* the last launch's memory was never freed */
        graph->device->graph_used += node->size;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload_ptsz(CUgraphExec exec, CUstream stream)
{
    return cuGraphUpload(exec, per_thread(stream));
}

CUresult cuGraphLaunch_ptsz(CUgraphExec exec, CUstream stream)
{
    return cuGraphLaunch(exec, per_thread(stream));
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, true));
    device_free(&devices[device], devices[device].graph_reserved - devices[device].graph_used);
    devices[device].graph_reserved = devices[device].graph_used;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    CUDA_CALL(cuda_check_device(device, value));
    if (attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT)
        *(cuuint64_t *)value = devices[device].graph_reserved;
    else if (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT)
        *(cuuint64_t *)value = devices[device].graph_used;
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}
