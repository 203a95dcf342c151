#include "daemon/dispatch/growth.h"

#include "base/clock.h"
#include "daemon/attempts/elastic.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/attempts/progress.h"
#include "daemon/jobs/queue.h"

/* A job that is restarted to move to an idle GPU must find nothing in its way. */
static bool nothing_waits(const struct jobs *jobs)
{
    list_each (group, &jobs->groups, struct demand_group, link)
        if (group_head(group)->demand.gpus > 0)
            return false;
    return !jobs->paused;
}

static void follow_speeds(struct dispatcher *dispatcher, const struct machine_view *view)
{
    struct relief relief;
    attempts_follow_progress(view);
    for (size_t i = 0; i < view->lease_count; i++)
        learning_observe_speed(&dispatcher->learning, attempt_of_lease(view->leases[i]));
    bool may_move = nothing_waits(dispatcher->attempts->jobs);
    while (sched_next_relief(view, may_move, clock_steady(), &relief))
        attempt_relieve(&relief, view);
}

static void resize_within(struct dispatcher *dispatcher, const struct attempt *parent)
{
    struct machine_view view;
    struct adjustment adjustment;
    machine_view_build(&view, dispatcher->attempts, parent);
    for (size_t i = 0; i < view.lease_count; i++) {
        struct attempt *attempt = attempt_of_lease(view.leases[i]);
        if (attempt_is_elastic(attempt))
            elastic_update(attempt, &view, learning_forecast(&dispatcher->learning, attempt->job));
    }
    follow_speeds(dispatcher, &view);
    while (sched_next_adjustment(&view, clock_steady(), &adjustment) && elastic_adjust(&adjustment))
        continue;
    elastic_advise(&view);
    machine_view_free(&view);
}

void resize_leases(struct dispatcher *dispatcher)
{
    if (!elastic_prepare(dispatcher->attempts))
        return;
    /* The machine has one view, and so has each lease that jobs divide. Each is resized once. */
    struct map resized = {0};
    attempts_each (attempt, dispatcher->attempts) {
        const struct attempt *parent = attempt_parent(attempt);
        if (attempt_is_elastic(attempt) && !map_get(&resized, (uintptr_t)parent)) {
            map_put(&resized, (uintptr_t)parent, attempt);
            resize_within(dispatcher, parent);
        }
    }
    map_free(&resized);
}
