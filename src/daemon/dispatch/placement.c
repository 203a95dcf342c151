#include "daemon/dispatch/placement.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/elastic.h"
#include "daemon/attempts/launch.h"
#include "daemon/attempts/machine_view.h"
#include "daemon/dispatch/events.h"
#include "daemon/jobs/followers.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/search.h"
#include "sched/preempt.h"

/* Claims that keep changing may delay a start, but must not keep the daemon in one iteration. */
enum { MAX_RACES = 4 };

/* Further jobs start in the next iteration, as each start may have to fork a keeper. */
enum { MOST_STARTED_AT_ONCE = 64 };

enum step { NOTHING_FITS, STARTED, DECIDE_AGAIN };

static struct job *job_of(struct candidate *candidate)
{
    return (struct job *)((char *)candidate - offsetof(struct job, candidate));
}

/* Drops the GPU jobs that come after one that waits for a sample, and returns how many are left. */
static size_t drop_overtakers(struct candidate **candidates, size_t count,
                              const struct revision *uninformed)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (candidates[i]->demand->gpus == 0 ||
            queue_precedes(job_revision(job_of(candidates[i])), uninformed))
            candidates[kept++] = candidates[i];
    return kept;
}

/* Returns their number. `incomplete` is set if a GPU job was left out until a new sample comes. */
static size_t gather_candidates(struct dispatcher *dispatcher, const struct attempt *parent,
                                struct candidate ***candidates, bool *incomplete)
{
    struct attempts *attempts = dispatcher->attempts;
    const struct revision *uninformed = NULL; /* The first in the queue of those left out. */
    size_t count = 0;
    list_each (group, &attempts->jobs->groups, struct demand_group, link) {
        struct batch *head = group_head(group)->batch;
        const struct demand *demand = &group_head(group)->demand;
        if (!batch_is_inside(head, parent) ||
            (head->kind != BATCH_RUN && keepers_problem(attempts->keepers)))
            continue;
        /* Foreign processes do not matter to a job inside another, so any sample will do for it. */
        bool informed = demand->gpus == 0 || (parent && attempts->monitor->answered > 0) ||
                        monitor_is_fresh(attempts->monitor, head->sample_needed);
        if (!informed) {
            if (!uninformed || queue_precedes(group_head(group), uninformed))
                uninformed = group_head(group);
            continue;
        }
        struct job *front[AUTO_LOOKAHEAD];
        int64_t queued = group_queued(group);
        bool shares_limit = head->other_count > 0 && head->base.request.max_parallel;
        for (size_t i = 0, width = group_front(group, front); i < width; i++) {
            if (demand->kind == LEASE_AUTO) {
                if (!search_draw(front[i]))
                    continue;
                front[i]->candidate.forecast = learning_forecast(&dispatcher->learning, front[i]);
            }
            front[i]->candidate.place = follower_place(head);
            front[i]->candidate.demand_group = group->key;
            front[i]->candidate.queued = queued;
            front[i]->candidate.batch = shares_limit ? head->record.id : 0;
            front[i]->candidate.allowance =
                head->base.request.max_parallel - head->counts[JOB_RUNNING];
            APPEND(*candidates, count) = &front[i]->candidate;
        }
    }
    *incomplete = uninformed != NULL;
    return uninformed ? drop_overtakers(*candidates, count, uninformed) : count;
}

/* Tells the other daemons which GPUs are needed by our first job that they hold up. */
static void announce_wait(struct other_daemons *others, const struct machine_view *view,
                          struct candidate **candidates, size_t count)
{
    bool waiting = false;
    gpuset wanted = 0;
    for (size_t i = 0; i < count && !wanted; i++) {
        waiting |= candidates[i]->demand->gpus > 0;
        if (candidates[i]->wait == WAIT_GPUS && others->count > 0)
            wanted = sched_contested(view, candidates[i], clock_steady());
    }
    other_daemons_announce_wait(others, waiting, wanted);
}

/* A job's present options count here, as they are the ones that it would queue again with. */
static void preempt(const struct machine_view *view, struct candidate **candidates, size_t count)
{
    for (size_t i = 0; i < view->lease_count; i++) {
        const struct request *request =
            &job_revision(attempt_of_lease(view->leases[i])->job)->request;
        view->leases[i]->preemptible = request->preemptible;
        view->leases[i]->priority = request->priority;
    }
    struct preemption *all = NULL;
    size_t victims = sched_preempt(view, candidates, count, clock_steady(), &all);
    for (size_t i = 0; i < victims; i++)
        attempt_stop_for_now(
            attempt_of_lease(all[i].victim), STOP_PREEMPT,
            xasprintf("ended to make room for job %s, and queued again (--preemptible)",
                      job_id_format(job_id_of_key(all[i].for_job)).text));
    free(all);
}

/* A new auto job needs its first advice, and any new share leaves less room for the others. */
static void advise_again(struct attempts *attempts, const struct attempt *parent)
{
    struct machine_view view;
    machine_view_build(&view, attempts, parent);
    elastic_advise(&view);
    machine_view_free(&view);
}

static enum step start_next(struct dispatcher *dispatcher, const struct attempt *parent)
{
    struct attempts *attempts = dispatcher->attempts;
    struct candidate **candidates = NULL;
    struct machine_view view;
    struct lease lease;
    bool incomplete = false;
    size_t count = gather_candidates(dispatcher, parent, &candidates, &incomplete);
    machine_view_build(&view, attempts, parent);
    struct candidate *chosen = sched_place(&view, candidates, count, clock_steady(), &lease);
    enum step step = chosen ? DECIDE_AGAIN : NOTHING_FITS;
    if (chosen && search_draw(job_of(chosen)) &&
        attempt_start(attempts, job_of(chosen), &view, &lease))
        step = STARTED;
    if (step == STARTED && lease.gpus && lease.kind != LEASE_WHOLE)
        advise_again(attempts, parent);
    if (!chosen && !parent && !incomplete) {
        announce_wait(&attempts->monitor->others, &view, candidates, count);
        preempt(&view, candidates, count);
    }
    machine_view_free(&view);
    free(candidates);
    dispatcher_settle(dispatcher);
    return step;
}

/* Starts one job inside another, or cancels one whose parent has ended. Returns whether it did. */
static bool start_next_inside(struct dispatcher *dispatcher)
{
    list_each (group, &dispatcher->attempts->jobs->groups, struct demand_group, link) {
        struct batch *head = group_head(group)->batch;
        if (!head->parent)
            continue;
        struct attempt *parent = attempt_of_token(dispatcher->attempts, head->parent);
        if (!parent) {
            /* After the store has failed, this changes nothing. The commit reports that. */
            bool cancelled = batch_apply(head, ON_CANCEL) > 0;
            dispatcher_settle(dispatcher);
            return cancelled;
        }
        if (start_next(dispatcher, parent) == STARTED)
            return true;
    }
    return false;
}

void start_jobs(struct dispatcher *dispatcher)
{
    if (dispatcher->attempts->jobs->loading)
        return;
    /* A pause lets running jobs finish, so it does not stop the jobs inside them. */
    while (start_next_inside(dispatcher))
        continue;
    if (dispatcher->attempts->jobs->paused) {
        other_daemons_announce_wait(&dispatcher->attempts->monitor->others, false, 0);
        return;
    }
    for (int races = 0, started = 0; races < MAX_RACES;) {
        enum step step = start_next(dispatcher, NULL);
        if (step == NOTHING_FITS)
            return;
        races += step == DECIDE_AGAIN;
        if (step == STARTED && ++started == MOST_STARTED_AT_ONCE) {
            task_start(&dispatcher->next_round);
            return;
        }
    }
}
