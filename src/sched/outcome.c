#include "sched/outcome.h"

#include "base/alloc.h"
#include "base/units.h"

/* Another GPU is worth a restart only if it has this many bytes more than the last one. */
#define LARGER_GPU_MARGIN GIB

/* A keeper reports a stop only if the job was still running when the request arrived. */
static struct verdict judge_stop(enum stop stopped)
{
    switch (stopped) {
    case STOP_CANCEL:
        return (struct verdict){ON_STOPPED_TO_CANCEL};
    case STOP_PRUNE:
        return (struct verdict){ON_STOPPED_TO_PRUNE};
    case STOP_RESTART:
        return (struct verdict){ON_RESTART};
    case STOP_TIMEOUT:
    case STOP_IDLE:
        return (struct verdict){ON_FAILURE, REASON_TIMEOUT};
    default:
        return (struct verdict){ON_FAILURE, REASON_INTERRUPTED};
    }
}

/* The first rule that matches applies. */
static struct verdict judge(const struct attempt_end *end)
{
    const struct outcome *outcome = end->outcome;
    bool cancelled = end->requested == STOP_CANCEL;
    if (cancelled && (!outcome || outcome->stopped))
        return (struct verdict){ON_STOPPED_TO_CANCEL};
    if (!outcome)
        return (struct verdict){ON_FAILURE, REASON_LOST};
    if (outcome->launch_error)
        return (struct verdict){ON_FAILURE, REASON_LAUNCH};
    if (outcome->stopped == STOP_TIMEOUT && end->is_auto && end->may_have_slowed)
        return (struct verdict){ON_RESTART, .crowded = true};
    if (outcome->stopped)
        return judge_stop(outcome->stopped == STOP_OTHER ? end->requested : outcome->stopped);
    if (outcome->exit_code.present && outcome->exit_code.value == 0)
        return (struct verdict){ON_SUCCESS};
    if (outcome->misled && !cancelled && !end->was_misled)
        return (struct verdict){ON_RESTART};
    if (!outcome->refused_need)
        return (struct verdict){ON_FAILURE, outcome->signal.present ? REASON_SIGNAL : REASON_EXIT};
    if (end->is_auto && !cancelled &&
        end->largest_capacity >= MAX(outcome->refused_need, end->capacity + LARGER_GPU_MARGIN))
        return (struct verdict){ON_RESTART,
                                .min_gpu_mem = MAX(outcome->refused_need, end->capacity + 1)};
    return (struct verdict){ON_FAILURE, REASON_GPU_MEMORY};
}

struct verdict sched_judge_attempt(const struct attempt_end *end)
{
    struct verdict verdict = judge(end);
    verdict.state = job_transitions[verdict.event].to;
    verdict.name = verdict.event == ON_RESTART ? "restarted"
                   : verdict.reason            ? job_reason_name(verdict.reason)
                                               : job_state_name(verdict.state);

    /* A `berth run` that is exiting cannot run its job again. */
    bool exiting = end->foreground && (!end->outcome || end->outcome->leaving);
    if (verdict.event == ON_FAILURE && end->has_retries && end->requested != STOP_CANCEL &&
        !exiting) {
        verdict.event = ON_AUTOMATIC_RETRY;
        verdict.reason = REASON_NONE;
    }
    return verdict;
}
