/* Decides what becomes of a job when one of its attempts has ended. */
#pragma once

#include "model/attempt.h"
#include "model/state.h"

struct attempt_end {
    const struct outcome *outcome; /* NULL if the keeper left none that can be read. */
    enum stop requested;           /* The daemon had asked the keeper to stop it for this reason. */
    bool has_retries;              /* Some of the job's --retries are unused. */
    bool foreground;               /* The job belongs to a `berth run`. */

    bool is_auto;
    bool was_misled;           /* An earlier attempt was restarted because the guard misled it. */
    bool may_have_slowed;      /* Sharing its GPU may have made the attempt slower. */
    uint64_t capacity;         /* The capacity of the attempt's GPU. */
    uint64_t largest_capacity; /* The same for the largest working GPU that the job may use. */
};

struct verdict {
    enum job_event event;
    enum job_reason reason;
    uint64_t min_gpu_mem; /* After a restart, the job needs at least this much. */
    bool crowded;         /* It ran out of time on a shared GPU, so it is to run alone. */

    /* These two describe the attempt itself, so a retry does not change them. */
    enum job_state state;
    const char *name; /* The public "outcome" of the attempt. */
};

struct verdict sched_judge_attempt(const struct attempt_end *end);
