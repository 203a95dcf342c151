#include "guard/capture.h"

static _Atomic int captures;

bool is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status;
    if (!stream || stream == CU_STREAM_LEGACY)
        return false; /* the legacy stream cannot be captured */
    return REAL(cuStreamIsCapturing)(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool any_stream_is_capturing(void)
{
    return captures > 0;
}

static CUresult count(CUresult result)
{
    captures += result == CUDA_SUCCESS;
    return result;
}

CUresult cuStreamBeginCapture(CUstream stream)
{
    return count(REAL(cuStreamBeginCapture)(stream));
}

CUresult cuStreamBeginCapture_ptsz(CUstream stream)
{
    return count(REAL(cuStreamBeginCapture_ptsz)(stream));
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    return count(REAL(cuStreamBeginCapture_v2)(stream, mode));
}

CUresult cuStreamBeginCapture_v2_ptsz(CUstream stream, CUstreamCaptureMode mode)
{
    return count(REAL(cuStreamBeginCapture_v2_ptsz)(stream, mode));
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t after_count,
                                     CUstreamCaptureMode mode)
{
    return count(REAL(cuStreamBeginCaptureToGraph)(stream, graph, after, edges, after_count, mode));
}

CUresult cuStreamBeginCaptureToGraph_ptsz(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                          const CUgraphEdgeData *edges, size_t after_count,
                                          CUstreamCaptureMode mode)
{
    return count(
        REAL(cuStreamBeginCaptureToGraph_ptsz)(stream, graph, after, edges, after_count, mode));
}

/* An invalidated capture ends with an error, so the result does not show whether it ended. */
static CUresult end(__typeof__(cuStreamEndCapture) *real, CUstream stream, CUstream plain_stream,
                    CUgraph *graph)
{
    bool was_capturing = is_capturing(plain_stream);
    CUresult result = real(stream, graph);
    if (was_capturing && !is_capturing(plain_stream) && captures > 0)
        captures--;
    return result;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return end(REAL(cuStreamEndCapture), stream, stream, graph);
}

CUresult cuStreamEndCapture_ptsz(CUstream stream, CUgraph *graph)
{
    return end(REAL(cuStreamEndCapture_ptsz), stream, per_thread(stream), graph);
}
