/*
 * A job's states, and the events that move it from one to another. The names of the states and of
 * the reasons for failure are public, and there will be no more states than these.
 */
#pragma once

#include "base/record.h"

enum job_state {
    JOB_HELD,
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_DONE,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_PRUNED,
    JOB_STATE_COUNT
};

/* A set of states has one bit for each. */
#define STATE_BIT(state) (1U << (state))

enum {
    JOB_STATES_WAITING = STATE_BIT(JOB_HELD) | STATE_BIT(JOB_QUEUED),
    JOB_STATES_ACTIVE = STATE_BIT(JOB_QUEUED) | STATE_BIT(JOB_RUNNING),
    JOB_STATES_UNFINISHED = JOB_STATES_WAITING | STATE_BIT(JOB_RUNNING),
    JOB_STATES_UNSUCCESSFUL = STATE_BIT(JOB_FAILED) | STATE_BIT(JOB_CANCELLED),
    JOB_STATES_FINAL = JOB_STATES_UNSUCCESSFUL | STATE_BIT(JOB_DONE) | STATE_BIT(JOB_PRUNED),
    JOB_STATES_ALL = JOB_STATES_UNFINISHED | JOB_STATES_FINAL,
};

static inline bool job_state_in(enum job_state state, unsigned states)
{
    return states & STATE_BIT(state);
}

static inline bool job_state_is_final(enum job_state state)
{
    return job_state_in(state, JOB_STATES_FINAL);
}

/* Adds up the counts of the states in a set. */
int64_t job_count_in(const int64_t counts[JOB_STATE_COUNT], unsigned states);

enum job_reason {
    REASON_NONE,
    REASON_EXIT,
    REASON_SIGNAL,
    REASON_GPU_MEMORY,
    REASON_TIMEOUT,
    REASON_INTERRUPTED,
    REASON_DEPENDENCY,
    REASON_LAUNCH,
    REASON_LOST,
    REASON_COUNT
};

extern const struct enum_names job_state_names, job_reason_names;

const char *job_state_name(enum job_state state);

/* REASON_NONE has the name NULL. */
const char *job_reason_name(enum job_reason reason);

/* Reads the state in a daemon's reply. A name that is no state's reads as JOB_FAILED. */
enum job_state job_state_named(const char *name);

/* A submitted job is queued, or held. From then on, only these events change its state. */
enum job_event {
    ON_HOLD,
    ON_RELEASE,
    ON_CANCEL,
    ON_DEPENDENCY_FAILED,
    ON_START,
    ON_NEVER_STARTED, /* The keeper never began the attempt. */
    ON_SUCCESS,
    ON_FAILURE,
    ON_STOPPED_TO_CANCEL,
    ON_STOPPED_TO_PRUNE,
    ON_RESTART,         /* An auto job runs again, because it lacked GPU memory. */
    ON_REQUEUE,         /* It was preempted, or the user ran `berth requeue`. */
    ON_AUTOMATIC_RETRY, /* The attempt failed, and --retries allows another. */
    ON_MACHINE_FAULT,   /* Another machine lost a delegated attempt, through no fault of the job. */
    ON_RETRY,           /* The user ran `berth retry`. */
    JOB_EVENT_COUNT
};

struct job_transition {
    unsigned from; /* The event applies only to a job in one of these states. */
    enum job_state to;
};

extern const struct job_transition job_transitions[JOB_EVENT_COUNT];
