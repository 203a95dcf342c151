#include "daemon/dispatch/dispatcher.h"

#include "daemon/attempts/durations.h"
#include "daemon/attempts/recovery.h"
#include "daemon/cluster/delegation.h"
#include "daemon/cluster/supervision.h"
#include "daemon/dispatch/events.h"
#include "daemon/dispatch/growth.h"
#include "daemon/dispatch/placement.h"
#include "daemon/dispatch/sampling.h"

static bool reschedule(void *loop, const struct slice *slice)
{
    (void)slice;
    loop_set_reschedule(loop, true);
    return true;
}

void dispatcher_init(struct dispatcher *dispatcher, struct attempts *attempts)
{
    dispatcher->attempts = attempts;
    dispatcher->next_round = (struct task){attempts->loop, attempts->loop, reschedule};
    sampling_init(dispatcher);
}

void dispatcher_start(struct dispatcher *dispatcher)
{
    struct attempts *attempts = dispatcher->attempts;
    attempts_load_durations(attempts);
    hooks_init(&dispatcher->hooks, attempts->jobs);
    slurm_init(&dispatcher->slurm, attempts);
    for (int64_t id = 0; (id = store_next_live_batch(attempts->jobs->store, id));)
        attempts_recover(attempts, batch_open(attempts->jobs, id));
    jobs_load(attempts->jobs);
    delegations_recover(attempts->clusters);
    /* The size of an auto lease is kept in its ledger, so that growth needs no commit. */
    attempts_each (attempt, attempts)
        learning_observe(&dispatcher->learning, attempt);
    keepers_find_stale_files(attempts->keepers);
    loop_set_reschedule(attempts->loop, true);
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    attempts_save_durations(dispatcher->attempts);
    learning_save(&dispatcher->learning, dispatcher->attempts);
}

void dispatcher_run(struct dispatcher *dispatcher)
{
    struct loop *loop = dispatcher->attempts->loop;
    slurm_cancel_waiting(&dispatcher->slurm);
    dispatcher_settle(dispatcher);
    if (!loop->stopping)
        clusters_run(dispatcher->attempts->clusters, loop->reschedule);
    if (!loop->reschedule || loop->stopping)
        return;
    resize_leases(dispatcher);
    start_jobs(dispatcher);
    dispatcher_settle(dispatcher);
    loop_set_reschedule(loop, false);
}
