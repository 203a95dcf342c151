/* Tracks stream captures, because a synchronisation invalidates any capture in the process. */
#pragma once

#include "guard/driver.h"

bool is_capturing(CUstream stream);
bool any_stream_is_capturing(void);

/* Converts a stream argument of a per-thread (_ptsz) call for use in an ordinary call. */
static inline CUstream per_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}
