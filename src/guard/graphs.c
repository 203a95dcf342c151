/*
 * Charges graph memory. The driver allocates it when a graph is uploaded or launched, and reports
 * the amount only afterwards. In a process whose graphs allocate nothing, a launch is only counted.
 */
#include "guard/graphs.h"

#include "guard/caches.h"
#include "guard/capture.h"
#include "guard/charge.h"
#include "guard/launches.h"

COLD bool graph_allocation_fits(struct gpu *gpu, uint64_t size)
{
    if (!gpu)
        return true;
    pthread_mutex_lock(&gpu->lock);
    bool fits = size <= gpu->graph_charged || charge_would_fit(gpu, size - gpu->graph_charged);
    if (fits && size > gpu->largest_graph_node)
        gpu->largest_graph_node = size;
    pthread_mutex_unlock(&gpu->lock);
    return fits;
}

static bool allocation_node_fits(const CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    if (!params || params->poolProps.location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return true;
    return graph_allocation_fits(gpu_of(params->poolProps.location.id), params->bytesize);
}

static bool node_fits(const CUgraphNodeParams *params)
{
    return !params || params->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
           allocation_node_fits(&params->alloc);
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    if (!allocation_node_fits(params))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return REAL(cuGraphAddMemAllocNode)(node, graph, after, count, params);
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *params)
{
    if (!node_fits(params))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return REAL(cuGraphAddNode)(node, graph, after, count, params);
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params)
{
    if (!node_fits(params))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return REAL(cuGraphAddNode_v2)(node, graph, after, edges, count, params);
}

CUresult cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params)
{
    if (!node_fits(params))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return REAL(cuGraphAddNode_v3)(node, graph, after, edges, count, params);
}

/*
 * Uploads the graph to learn its cost, since an upload runs nothing. Any growth is freed, and then
 * allocated again under a charge. Returns false if a lease or the driver refuses it.
 */
static bool reserve_graph_memory(struct gpu *gpu, CUgraphExec exec, CUstream stream)
{
    pthread_mutex_lock(&gpu->lock);
    bool gpu_full = REAL(cuGraphUpload)(exec, stream) == CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t needed = graphs_reserved(gpu) + (gpu_full ? gpu->largest_graph_node : 0);
    struct charge charge = {gpu, needed - gpu->graph_charged, .cache = GRAPH_CACHE};
    if (needed > gpu->graph_charged) {
        REAL(cuDeviceGraphMemTrim)(gpu->device);
        while (charge_attempt(&charge))
            charge.result = REAL(cuGraphUpload)(exec, stream);
        if (charge.result == CUDA_SUCCESS)
            gpu->graph_charged = needed;
    }
    pthread_mutex_unlock(&gpu->lock);
    return charge.result != CUDA_ERROR_OUT_OF_MEMORY;
}

/* `stream` is the argument for `start`. `plain_stream` is the same stream for ordinary calls. */
static CUresult start_graph(__typeof__(cuGraphLaunch) *start, CUgraphExec exec, CUstream stream,
                            CUstream plain_stream)
{
    bool allocates = false, reserved = true;
    for (struct gpu *gpu = NULL; reserved && (gpu = gpu_next(gpu));) {
        if (!gpu->largest_graph_node || is_capturing(plain_stream))
            continue;
        allocates = true;
        reserved = !gpu_is_limited(gpu) || reserve_graph_memory(gpu, exec, plain_stream);
    }
    CUresult result = reserved ? start(exec, stream) : CUDA_ERROR_OUT_OF_MEMORY;
    if (allocates)
        caches_refresh();
    return result;
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    return start_graph(REAL(cuGraphUpload), exec, stream, stream);
}

CUresult cuGraphUpload_ptsz(CUgraphExec exec, CUstream stream)
{
    return start_graph(REAL(cuGraphUpload_ptsz), exec, stream, per_thread(stream));
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    launches_count();
    return start_graph(REAL(cuGraphLaunch), exec, stream, stream);
}

CUresult cuGraphLaunch_ptsz(CUgraphExec exec, CUstream stream)
{
    launches_count();
    return start_graph(REAL(cuGraphLaunch_ptsz), exec, stream, per_thread(stream));
}
