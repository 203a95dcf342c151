#include "model/state.h"

#include "base/alloc.h"

/* clang-format off */
const struct job_transition job_transitions[JOB_EVENT_COUNT] = {
    [ON_HOLD]              = {STATE_BIT(JOB_QUEUED),  JOB_HELD},
    [ON_RELEASE]           = {STATE_BIT(JOB_HELD),    JOB_QUEUED},
    [ON_CANCEL]            = {JOB_STATES_WAITING,     JOB_CANCELLED},
    [ON_DEPENDENCY_FAILED] = {JOB_STATES_WAITING,     JOB_FAILED},
    [ON_START]             = {STATE_BIT(JOB_QUEUED),  JOB_RUNNING},
    [ON_NEVER_STARTED]     = {STATE_BIT(JOB_RUNNING), JOB_QUEUED},
    [ON_SUCCESS]           = {STATE_BIT(JOB_RUNNING), JOB_DONE},
    [ON_FAILURE]           = {STATE_BIT(JOB_RUNNING), JOB_FAILED},
    [ON_STOPPED_TO_CANCEL] = {STATE_BIT(JOB_RUNNING), JOB_CANCELLED},
    [ON_STOPPED_TO_PRUNE]  = {STATE_BIT(JOB_RUNNING), JOB_PRUNED},
    [ON_RESTART]           = {STATE_BIT(JOB_RUNNING), JOB_QUEUED},
    [ON_REQUEUE]           = {STATE_BIT(JOB_RUNNING), JOB_QUEUED},
    [ON_AUTOMATIC_RETRY]   = {STATE_BIT(JOB_RUNNING), JOB_QUEUED},
    [ON_MACHINE_FAULT]     = {STATE_BIT(JOB_RUNNING), JOB_QUEUED},
    [ON_RETRY]             = {JOB_STATES_FINAL,       JOB_QUEUED},
};
/* clang-format on */

static const char *const state_names[] = {"held",   "queued",    "running", "done",
                                          "failed", "cancelled", "pruned"};
static const char *const reason_names[] = {
    NULL, "exit", "signal", "gpu-memory", "timeout", "interrupted", "dependency", "launch", "lost"};
const struct enum_names job_state_names = {state_names, LENGTH(state_names)};
const struct enum_names job_reason_names = {reason_names, LENGTH(reason_names)};

int64_t job_count_in(const int64_t counts[JOB_STATE_COUNT], unsigned states)
{
    int64_t sum = 0;
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        sum += job_state_in(state, states) ? counts[state] : 0;
    return sum;
}

const char *job_state_name(enum job_state state)
{
    return state_names[state];
}

const char *job_reason_name(enum job_reason reason)
{
    return reason_names[reason];
}

enum job_state job_state_named(const char *name)
{
    int state = enum_parse(&job_state_names, "state", name, NULL);
    return state < 0 ? JOB_FAILED : state;
}
