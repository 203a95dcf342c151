/* Simulated streams and events. A context has one queue of work, which all its streams share. */
#include <stdlib.h>

#include "sim/cuda_core.h"

struct CUevent_st {
    CUcontext context;
};

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUstream resolve_stream(CUstream stream)
{
    static _Thread_local struct CUstream_st legacy, own;
    if (!is_default(stream))
        return stream;
    stream = stream == CU_STREAM_PER_THREAD ? &own : &legacy;
    stream->context = current_context();
    return stream;
}

CUstream per_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

CUresult cuda_check_stream(CUstream stream, bool arguments_valid)
{
    return is_default(stream) ? cuda_check_context(arguments_valid) : cuda_check(arguments_valid);
}

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
    CUDA_CALL(cuda_check_context(stream && flags <= 1));
    if (!(*stream = calloc(1, sizeof **stream)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*stream)->context = current_context();
    return CUDA_SUCCESS;
}

/* With one queue, priorities change nothing. */
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority)
{
    (void)priority;
    return cuStreamCreate(stream, flags);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    CUDA_CALL(cuda_check_context(true));
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    CUDA_CALL(is_default(stream) ? CUDA_ERROR_INVALID_HANDLE : cuda_check(true));
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    CUDA_CALL(cuda_check_stream(stream, context));
    *context = resolve_stream(stream)->context;
    return CUDA_SUCCESS;
}

static CUresult context_to_wait_for(CUstream stream, CUcontext *context)
{
    CUDA_CALL(cuda_check_stream(stream, true));
    stream = resolve_stream(stream);
    *context = stream->context;
    return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

/* The lock is not held while it waits. */
CUresult cuStreamSynchronize(CUstream stream)
{
    CUcontext context = NULL;
    CUresult problem = context_to_wait_for(stream, &context);
    return problem ? problem : synchronize(context, stream ? stream : CU_STREAM_LEGACY);
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
    return cuStreamSynchronize(per_thread(stream));
}

CUresult cuStreamQuery(CUstream stream)
{
    CUcontext context = NULL;
    CUresult problem = context_to_wait_for(stream, &context);
    return problem ? problem : poll_work(context);
}

/* The driver would call it later, on a thread of its own. Here the caller waits, and calls it. */
CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *data), void *data)
{
    CUcontext context = NULL;
    CUresult problem = function ? context_to_wait_for(stream, &context) : CUDA_ERROR_INVALID_VALUE;
    if (problem)
        return problem;
    while (poll_work(context) == CUDA_ERROR_NOT_READY)
        continue;
    function(data);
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

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    CUDA_CALL(cuda_check_stream(stream, status));
    *status = resolve_stream(stream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                              : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode current;
    CUDA_CALL(cuda_check(mode));
    CUstreamCaptureMode previous = current;
    current = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned int flags)
{
    (void)flags;
    CUDA_CALL(cuda_check_context(event));
    if (!(*event = malloc(sizeof **event)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*event)->context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, event));
    return event->context == resolve_stream(stream)->context ? CUDA_SUCCESS
                                                             : CUDA_ERROR_INVALID_HANDLE;
}

/* One queue is already in order. Another context's work is not waited for. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags)
{
    CUDA_CALL(cuda_check_stream(stream, flags <= 1));
    return event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent event)
{
    return event ? poll_work(event->context) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventSynchronize(CUevent event)
{
    return event ? cuCtxSynchronize_v2(event->context) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    CUDA_CALL(cuda_check(event));
    free(event);
    return CUDA_SUCCESS;
}
