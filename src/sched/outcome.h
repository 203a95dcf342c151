/* Decides what becomes of a job when one of its attempts has ended. */
#pragma once

#include "model/attempt.h"
#include "model/state.h"

#define OUTCOME_PREEMPTED "preempted"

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

/* If this many jobs fail soon after their start and none succeeds, the rest would fail too. */
enum { FIRST_TRIALS = 4 };

/* A search may well begin where its script fails, so this many of its settings must. */
enum { FIRST_SETTINGS = 10 };

static inline bool attempt_was_quick(const struct attempt_record *attempt)
{
    return attempt->ended - attempt->started <= 60;
}

/* The end of an attempt that ran on another machine, which has judged it already. */
struct delegated_end {
    const char *outcome; /* That machine's verdict.name, or "lost" if it has gone silent. */
    enum stop requested;
    bool has_retries;
    int machine_faults; /* How many attempts in a row before it were lost or interrupted. */
};

struct verdict sched_judge_delegated(const struct delegated_end *end);

/* Whether an attempt with this outcome was ended by its machine, and not by the job or by us. */
bool outcome_is_machine_fault(const char *outcome);

/* Whether the machine queues a job again by itself after an attempt with this outcome. */
bool outcome_stays_on_machine(const char *outcome);
