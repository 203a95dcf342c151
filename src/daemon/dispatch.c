/* Shows the scheduler the machine and the heads of the lanes, and starts what it chooses. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/growth.h"
#include "daemon/keepers.h"
#include "daemon/learning.h"
#include "daemon/monitor.h"
#include "daemon/neighbours.h"
#include "daemon/queue.h"
#include "daemon/run.h"
#include "sched/elastic.h"

enum { MOST_RACES = 4 };

static struct gpu_view card_of(const struct daemon *daemon, int g)
{
    const struct gpu_state *state = &daemon->machine.states[g];
    const struct gpu_watch *watch = &daemon->monitor->gpus[g];
    struct gpu_view card = {
        .status = machine_problem(&daemon->machine, g) ? GPU_OUT_OF_SERVICE
                  : gpuset_has(daemon->paused_gpus, g) ? GPU_PAUSED
                  : watch->clearing_until > 0          ? GPU_CLEARING
                                                       : GPU_OPEN,
        .exclusive = state->exclusive,
        .foreign_context = state->foreign.computing,
        .mps_server = state->mps_server,
        .capacity = state->capacity,
        .foreign_bytes = state->foreign.bytes + watch->escaped,
        .foreign_in_doubt = watch->pids_in_doubt && state->foreign.unnamed > 0,
        .peer_contexts = watch->peer_contexts,
        .utilization = state->utilization,
    };
    neighbours_apply(daemon, g, &card);
    return card;
}

/* What the parent itself uses is left out: a job inside it must never wait for it. */
static struct gpu_view card_within(const struct daemon *daemon, const struct lease *lease, int g)
{
    struct gpu_view whole = card_of(daemon, g);
    return (struct gpu_view){
        .status = gpuset_has(lease->gpus, g) ? GPU_OPEN : GPU_OUT_OF_SERVICE,
        .exclusive = whole.exclusive,
        .mps_server = whole.mps_server,
        .capacity = lease->kind == LEASE_SHARE ? lease->bytes : sched_ceiling(&whole),
        .utilization = UNKNOWN,
    };
}

/* A job inside a whole GPU that is itself inside a share has that share. */
static const struct lease *bounding_lease(struct daemon *daemon, const struct run *parent,
                                          struct lease *lease)
{
    *lease = parent->active.lease;
    while (lease->kind == LEASE_WHOLE && (parent = run_parent(daemon, parent))) {
        lease->kind = parent->active.lease.kind;
        lease->bytes = parent->active.lease.bytes;
    }
    return lease;
}

static bool is_inside(const struct batch *batch, const struct run *parent)
{
    return parent ? batch->parent && streq(batch->parent, parent->token) : !batch->parent;
}

void world_build(struct daemon *daemon, const struct run *parent, struct machine_view *view)
{
    struct lease lease;
    *view = (struct machine_view){.gpus = daemon->machine.gpus,
                                  .host = daemon->monitor->host,
                                  .durations = &daemon->durations};
    for (int g = 0; g < daemon->machine.count; g++)
        view->states[g] = parent ? card_within(daemon, bounding_lease(daemon, parent, &lease), g)
                                 : card_of(daemon, g);
    list_each (run, &daemon->runs, struct run, link) {
        /* One that has outlived its parent stands on the machine itself, until it has gone. */
        bool orphan = !parent && run->job->batch->parent && !run_parent(daemon, run);
        if (orphan || is_inside(run->job->batch, parent))
            APPEND(view->leases, view->lease_count) = &run->active;
    }
}

void world_free(struct machine_view *view)
{
    free(view->leases);
}

static struct job *job_of(struct candidate *candidate)
{
    return (struct job *)((char *)candidate - offsetof(struct job, candidate));
}

enum step { NOTHING_FITS, STARTED, THINK_AGAIN };

/* Returns how many. `unseen` is set if some GPU job was left out, for want of a fresh sample. */
static size_t gather(struct daemon *daemon, const struct run *parent,
                     struct candidate ***candidates, bool *unseen)
{
    size_t count = 0;
    list_each (lane, &daemon->lanes, struct lane, link) {
        struct batch *head = lane_head(lane);
        if (!is_inside(head, parent) || (head->kind != BATCH_RUN && keepers_trouble(daemon)))
            continue;
        /* A job inside another needs no news of strangers, only to know the GPUs. */
        bool informed = head->demand.gpus == 0 || (parent && daemon->monitor->answered > 0) ||
                        monitor_is_fresh(daemon, head->sample_needed);
        if (!informed) {
            *unseen = true;
            continue;
        }
        struct job *front[AUTO_LOOKAHEAD];
        for (size_t i = 0, width = lane_front(lane, front); i < width; i++) {
            if (head->demand.kind == LEASE_AUTO)
                front[i]->candidate.forecast = learning_forecast(daemon, front[i]);
            front[i]->candidate.demand_group = lane->key;
            APPEND(*candidates, count) = &front[i]->candidate;
        }
    }
    return count;
}

static enum step grant(struct daemon *daemon, struct job *job, const struct machine_view *view,
                       const struct lease *lease)
{
    struct held_claims claims = {0};
    struct keeper_link *keeper =
        job->batch->kind == BATCH_RUN ? job->batch->keeper : keeper_hire(daemon, lease);
    if (!keeper)
        return THINK_AGAIN;
    if (lease->gpus && !job->batch->parent) {
        json_t *names = neighbours_names(daemon, lease, job->candidate.submit_order, 0);
        bool clear = neighbours_stake(daemon, &claims, names, lease->gpus) &&
                     !neighbours_come_first(daemon, lease->gpus);
        json_decref(names);
        if (!clear) {
            claims_hold(&claims, NULL);
            return THINK_AGAIN;
        }
        neighbours_wait(daemon, false, 0); /* we have had our turn */
    }
    run_begin(job, keeper, view, lease, claims);
    return STARTED;
}

/* Asks the other daemons for what our first job that they hold up needs. */
static void ask_for_turn(struct daemon *daemon, const struct machine_view *view,
                         struct candidate **candidates, size_t count)
{
    bool waiting = false;
    gpuset wanted = 0;
    for (size_t i = 0; i < count && !wanted; i++) {
        waiting |= candidates[i]->demand->gpus > 0;
        if (candidates[i]->wait == WAIT_GPUS && daemon->neighbours->count > 0)
            wanted = sched_contested(view, candidates[i], clock_steady());
    }
    neighbours_wait(daemon, waiting, wanted);
}

/* A job that has just started must have its advice, and has left less to spare for the others. */
static void advise_again(struct daemon *daemon, const struct run *parent)
{
    struct machine_view view;
    world_build(daemon, parent, &view);
    growth_advise(&view);
    world_free(&view);
}

static enum step start_next(struct daemon *daemon, const struct run *parent)
{
    struct candidate **candidates = NULL;
    struct machine_view view;
    struct lease lease;
    bool unseen = false;
    size_t count = gather(daemon, parent, &candidates, &unseen);
    world_build(daemon, parent, &view);
    struct candidate *chosen = sched_place(&view, candidates, count, clock_steady(), &lease);
    enum step step = chosen ? grant(daemon, job_of(chosen), &view, &lease) : NOTHING_FITS;
    if (step == STARTED && lease.gpus && lease.kind != LEASE_WHOLE)
        advise_again(daemon, parent);
    if (!chosen && !parent && !unseen)
        ask_for_turn(daemon, &view, candidates, count);
    world_free(&view);
    free(candidates);
    batches_settle(daemon);
    return step;
}

static bool start_next_inside(struct daemon *daemon)
{
    list_each (lane, &daemon->lanes, struct lane, link) {
        struct batch *head = lane_head(lane);
        if (!head->parent)
            continue;
        struct run *parent = run_find(daemon, head->parent);
        if (!parent) {
            jobs_change_all(daemon, head, STATES_WAITING, JOB_CANCELLED, REASON_NONE);
            batches_settle(daemon);
            return true;
        }
        if (start_next(daemon, parent) == STARTED)
            return true;
    }
    return false;
}

void dispatch(struct daemon *daemon)
{
    /* A pause lets running jobs finish, so it does not stop the jobs inside them. */
    while (start_next_inside(daemon))
        continue;
    if (daemon->paused) {
        neighbours_wait(daemon, false, 0);
        return;
    }
    /* Claims that never stop changing may delay a start, but must not hold us in this loop. */
    enum step step;
    for (int races = 0; races < MOST_RACES && (step = start_next(daemon, NULL)) != NOTHING_FITS;)
        races += step == THINK_AGAIN;
}
