/* Simulated streams and events. A context has one queue of work, which all its streams share. */
#include <stdlib.h>

#include "sim/cuda_core.h"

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

/* Priorities have no effect, because there is one queue. */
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

/* A context's one queue is already in order. This does not wait for another context's work. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags)
{
    CUDA_CALL(cuda_check_stream(stream, flags <= 1));
    return event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    CUDA_CALL(cuda_check(event));
    free(event);
    return CUDA_SUCCESS;
}
