/* Stream capture. A synchronisation spoils any that is under way in the process. */
#pragma once

#include "guard/driver.h"

bool is_capturing(CUstream stream);
bool any_stream_is_capturing(void);

/* The name that a stream has outside the per-thread variant of a call. */
static inline CUstream per_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}
