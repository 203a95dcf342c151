/* Simulated streams and events. A context has one queue of work, which all its streams share. */
#include <stdlib.h>
#include <sys/param.h>

#include "sim/cuda_core.h"

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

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

/* Priorities have no effect, because there is one queue. */
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority)
{
    CUDA_CALL(cuda_check_context(stream && flags <= 1));
    if (!(*stream = malloc(sizeof **stream)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    priority = MAX(MIN(priority, LEAST_PRIORITY), GREATEST_PRIORITY);
    **stream = (struct CUstream_st){current_context(), .flags = flags, .priority = priority};
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
    return cuStreamCreateWithPriority(stream, flags, LEAST_PRIORITY);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    CUDA_CALL(cuda_check_context(true));
    if (least)
        *least = LEAST_PRIORITY;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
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

CUresult cuStreamGetFlags(CUstream stream, unsigned int *flags)
{
    CUDA_CALL(cuda_check_stream(stream, flags));
    *flags = resolve_stream(stream)->flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    CUDA_CALL(cuda_check_stream(stream, priority));
    *priority = resolve_stream(stream)->priority;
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
    CUDA_CALL(cuda_check_context(event));
    if (!(*event = malloc(sizeof **event)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    **event = (struct CUevent_st){current_context(), .timed = !(flags & CU_EVENT_DISABLE_TIMING)};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CUDA_CALL(cuda_check_stream(stream, event));
    if (event->context != resolve_stream(stream)->context)
        return CUDA_ERROR_INVALID_HANDLE;
    event->reached_at = work_queue_end(&event->context->queue);
    return CUDA_SUCCESS;
}

static bool has_time(CUevent event)
{
    return event && event->timed && event->reached_at;
}

static bool is_pending(CUevent event)
{
    const struct work_queue *queue = &event->context->queue;
    return queue->queued && event->reached_at > work_queue_now(queue);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    CUDA_CALL(cuda_check(milliseconds));
    if (!has_time(start) || !has_time(end))
        return CUDA_ERROR_INVALID_HANDLE;
    if (is_pending(start) || is_pending(end))
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(end->reached_at - start->reached_at) / MILLISECOND;
    return CUDA_SUCCESS;
}
SAME_AS(cuEventElapsedTime, cuEventElapsedTime_v2);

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
