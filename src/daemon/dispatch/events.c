#include "daemon/dispatch/events.h"

#include "daemon/attempts/foreground.h"
#include "daemon/cluster/delegation.h"

static void prune(struct attempts *attempts, struct job_id id)
{
    struct attempt *attempt = attempt_of_job(attempts, id);
    struct delegation *delegation = delegation_of_job(attempts->clusters, id);
    if (attempt && !attempt->active.ending)
        attempt_stop(attempt, STOP_PRUNE);
    if (delegation)
        delegation_stop(delegation, STOP_PRUNE);
}

static void handle(struct dispatcher *dispatcher, const struct event *event)
{
    struct attempts *attempts = dispatcher->attempts;
    struct batch *batch = map_get(&attempts->jobs->batches, event->job.batch);
    struct attempt *attempt = attempt_of_job(attempts, event->job);
    switch (event->kind) {
    case EVENT_ATTEMPT_ENDED:
        learning_conclude(&dispatcher->learning, batch, event->job.number, &event->ended);
        pruning_check_first_trials(batch, event->job.number);
        break;
    case EVENT_RUNGS_REACHED:
        if (pruning_report(&dispatcher->pruning, batch, event->job.number, event->rungs.values,
                           event->rungs.first))
            prune(attempts, event->job);
        json_decref(event->rungs.values);
        break;
    case EVENT_MEMORY_WANTED:
        if (attempt)
            learning_observe(&dispatcher->learning, attempt);
        break;
    case EVENT_HOOK_DUE:
        if (batch && !batch->leaving && !batch->removed)
            hooks_add(&dispatcher->hooks, batch);
        break;
    case EVENT_BATCH_CLOSED:
        learning_close(&dispatcher->learning, event->job.batch);
        pruning_close(&dispatcher->pruning, event->job.batch);
        foreground_release(attempts, event->job, NULL);
        break;
    }
}

void dispatcher_handle_events(struct dispatcher *dispatcher)
{
    for (struct event event; loop_take_event(dispatcher->attempts->loop, &event);)
        handle(dispatcher, &event);
}

void dispatcher_settle(struct dispatcher *dispatcher)
{
    dispatcher_handle_events(dispatcher);
    jobs_settle(dispatcher->attempts->jobs);
    dispatcher_handle_events(dispatcher);
}
