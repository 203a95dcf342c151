#include "sched/outcome.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* Another GPU is worth a restart only if it has this many bytes more than the last one. */
#define LARGER_GPU_MARGIN GIB

#define RESTARTED "restarted"

/* A job that loses more machines than this in a row may be what brings them down. */
enum { MOST_MACHINE_FAULTS = 3 };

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
    case STOP_PREEMPT:
        return (struct verdict){ON_REQUEUE, .name = OUTCOME_PREEMPTED};
    case STOP_REQUEUE:
        return (struct verdict){ON_REQUEUE, .name = "requeued"};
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
    /* A requeue reaches the keeper as a restart, or as SIGTERM if its socket has gone. */
    if (stop_is_requeue(end->requested) &&
        (outcome->stopped == STOP_RESTART || outcome->stopped == STOP_INTERRUPT))
        return judge_stop(end->requested);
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

/*
 * Names the attempt's result. If that is a failure and `again` is not ON_FAILURE, `again` follows.
 */
static struct verdict complete(struct verdict verdict, enum job_event again)
{
    verdict.state = job_transitions[verdict.event].to;
    verdict.name = verdict.name                  ? verdict.name
                   : verdict.event == ON_RESTART ? RESTARTED
                   : verdict.reason              ? job_reason_name(verdict.reason)
                                                 : job_state_name(verdict.state);
    if (verdict.event == ON_FAILURE && again != ON_FAILURE) {
        verdict.event = again;
        verdict.reason = REASON_NONE;
    }
    return verdict;
}

struct verdict sched_judge_attempt(const struct attempt_end *end)
{
    /* A `berth run` that is exiting cannot run its job again. */
    bool exiting = end->foreground && (!end->outcome || end->outcome->leaving);
    bool retry = end->has_retries && end->requested != STOP_CANCEL && !exiting;
    return complete(judge(end), retry ? ON_AUTOMATIC_RETRY : ON_FAILURE);
}

bool outcome_is_machine_fault(const char *outcome)
{
    return streq(outcome, job_reason_name(REASON_LOST)) ||
           streq(outcome, job_reason_name(REASON_INTERRUPTED));
}

bool outcome_stays_on_machine(const char *outcome)
{
    return streq(outcome, RESTARTED) || streq(outcome, OUTCOME_PREEMPTED);
}

static struct verdict judge_delegated(const struct delegated_end *end)
{
    if (end->requested &&
        (outcome_stays_on_machine(end->outcome) || outcome_is_machine_fault(end->outcome)))
        return judge_stop(end->requested);
    if (outcome_stays_on_machine(end->outcome))
        return judge_stop(streq(end->outcome, RESTARTED) ? STOP_RESTART : STOP_PREEMPT);
    switch (job_state_named(end->outcome)) {
    case JOB_DONE:
        return (struct verdict){ON_SUCCESS};
    case JOB_CANCELLED: /* A requeue reaches the machine as a cancellation. */
        return judge_stop(end->requested == STOP_REQUEUE ? STOP_REQUEUE : STOP_CANCEL);
    case JOB_PRUNED:
        return (struct verdict){ON_STOPPED_TO_PRUNE};
    default: {
        int reason = enum_parse(&job_reason_names, "outcome", end->outcome, NULL);
        return (struct verdict){ON_FAILURE, reason < 0 ? REASON_LOST : reason};
    }
    }
}

struct verdict sched_judge_delegated(const struct delegated_end *end)
{
    bool blameless =
        outcome_is_machine_fault(end->outcome) && end->machine_faults < MOST_MACHINE_FAULTS;
    bool retry = end->has_retries && end->requested != STOP_CANCEL;
    return complete(judge_delegated(end), blameless ? ON_MACHINE_FAULT
                                          : retry   ? ON_AUTOMATIC_RETRY
                                                    : ON_FAILURE);
}
