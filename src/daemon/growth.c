#include "daemon/growth.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/keepers.h"
#include "daemon/learning.h"
#include "daemon/monitor.h"
#include "daemon/neighbours.h"
#include "ledger/need.h"
#include "sched/elastic.h"

/* A smaller workspace is no reason to show a command less than there is. */
#define LARGE_WORKSPACE GIB

static struct run *run_of(struct active_lease *active)
{
    return (struct run *)((char *)active - offsetof(struct run, active));
}

static int gpu_of(const struct run *run)
{
    return gpuset_next(run->active.lease.gpus, 0);
}

static const char *uuid_of(const struct run *run)
{
    return run->daemon->machine.gpus[gpu_of(run)].uuid;
}

static bool is_elastic(const struct run *run)
{
    return run->active.lease.kind == LEASE_AUTO && run->ledger;
}

/* Returns false if another daemon has just promised memory on the card, which may be this. */
static bool claim_size(struct daemon *daemon, struct run *run, uint64_t bytes)
{
    struct lease lease = run->active.lease;
    bool grows = bytes > lease.bytes;
    lease.bytes = bytes;
    json_t *names = run_claim_names(run, &lease);
    bool clear = !grows || neighbours_stake(daemon, &run->claims, names, lease.gpus);
    if (!grows)
        claims_hold(&run->claims, names);
    json_t *message = message_create("claim");
    put(message, "claims", names);
    if (clear)
        peer_send(&run->keeper->peer, json_incref(message));
    json_decref(message);
    return clear;
}

/*
 * The card refused what the lease allowed, so a stranger has grown. With its lease cut to its use,
 * the job is an ordinary waiter, to be served once a new sample has shown what room there is.
 */
static void note_stall(struct daemon *daemon, struct run *run, struct ledger_account *own)
{
    run->card_refusals = own->card_refusals;
    run->stalled_need = own->refused_used + own->refused_size;
    run->sample_needed = monitor_want(daemon);
    run->contexts_sized = 0;
    if (own->wanted) {
        own->limit = ledger_resize(run->ledger, uuid_of(run), own->used);
        own->wanted = run->stalled_need;
    }
}

/* A worker runs task after task: its peaks come again, and one failure does not end it. */
static bool is_worker(const struct run *run)
{
    return run->job->batch->kind == BATCH_RUN;
}

static bool may_refuse_early(const struct run *run)
{
    return !run->active.forecast.needs_true_memory && !run_was_misled(run);
}

static bool may_understate(const struct run *run)
{
    return may_refuse_early(run) && run->active.forecast.optional_workspace && !is_worker(run);
}

static void take_reading(struct run *run, const struct ledger_account *own)
{
    struct need_reading need = need_read(run->ledger, own);
    uint64_t used = run->escapes ? MAX(own->used, run->measured) : own->used;
    uint64_t peak = MAX(need.peak, run->escapes ? MAX(used, run->active.peak) : 0);
    struct ledger_reading usage = {
        .used = used,
        .allocated = own->allocated,
        .peak = peak,
        .wanted = own->wanted,
        .recent_peak = is_worker(run) ? peak : MAX(need.recent_peak, used),
        .required_peak = need.firm_peak,
        /* After one restart for a block that the whole card sized, it is taken to be needed. */
        .maybe_optional =
            need.awaits_block &&
            (!need.saw_true_free || (!is_worker(run) && run->job->record.restarts == 0)),
        .sized_by_whole_gpu = need.saw_true_free,
    };
    active_lease_observe(&run->active, &usage, clock_steady());
    run->searched |= need.largest_optional >= (may_understate(run) ? 1 : LARGE_WORKSPACE);
    if (need_has_misled(run->ledger) && !run->active.ending)
        run_stop(run->daemon, run, STOP_RESTART);
}

void growth_conclude(struct run *run)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    if (is_elastic(run) && ledger_read(run->ledger, accounts) > 0)
        take_reading(run, &accounts[0]);
}

void growth_observe(struct daemon *daemon, struct run *run)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS], *own = &accounts[0];
    if (!is_elastic(run) || ledger_read(run->ledger, accounts) == 0)
        return;
    bool refused = own->card_refusals > run->card_refusals;
    if (refused)
        note_stall(daemon, run, own);
    if (refused || !own->wanted)
        run->denied = false;
    if (run->active.lease.bytes != own->limit)
        claim_size(daemon, run, run->active.lease.bytes = own->limit);
    take_reading(run, own);
    learning_observe(daemon, run);
    daemon->reschedule = true;
}

static void set_ceiling(struct run *run, uint64_t ceiling)
{
    if (ceiling != run->ceiling)
        ledger_set_ceiling(run->ledger, uuid_of(run), run->ceiling = ceiling);
}

/* Returns false if the picture that the adjustment was made on is out of date. */
static bool apply(struct daemon *daemon, const struct adjustment *adjustment)
{
    struct active_lease *active = adjustment->active;
    struct run *run = run_of(active);
    bool grows = adjustment->bytes > active->lease.bytes;
    switch (adjustment->kind) {
    case ADJUST_RESIZE:
        if (grows && !claim_size(daemon, run, adjustment->bytes)) {
            claim_size(daemon, run, active->lease.bytes);
            return false;
        }
        active->profiling = false;
        active->lease.bytes = ledger_resize(run->ledger, uuid_of(run), adjustment->bytes);
        if (!grows)
            claim_size(daemon, run, active->lease.bytes);
        /* It may have taken more since we looked, which is why the ledger would not go lower. */
        if (active->lease.bytes > adjustment->bytes) {
            active->used = MAX(active->used, active->lease.bytes);
            active->peak = MAX(active->peak, active->used);
        }
        break;
    case ADJUST_RESTART:
        run->job->record.floor = MAX(run->job->record.floor, adjustment->bytes);
        run_stop(daemon, run, STOP_RESTART);
        return true;
    case ADJUST_REFUSE:
        run->denied = run->stalled_need > 0 || adjustment->bytes < run->ceiling;
        set_ceiling(run, run->stalled_need ? MIN(adjustment->bytes, run->stalled_need - 1)
                                           : adjustment->bytes);
        break;
    }
    uint64_t wanted = adjustment->kind == ADJUST_REFUSE ? 0 : active->wanted;
    active_lease_review_wait(active, wanted, clock_steady());
    return true;
}

void growth_advise(const struct machine_view *view)
{
    struct growth_room spare[MAX_GPUS];
    sched_growth_room(view, spare);
    for (size_t t = 0; t < view->lease_count; t++) {
        struct run *run = run_of(view->leases[t]);
        int g = gpu_of(run);
        if (g < 0 || !is_elastic(run))
            continue;
        struct need_advice advice = {
            .spare = spare[g].room,
            .may_refuse_early = may_refuse_early(run),
            .may_understate = may_understate(run),
            .shown_size = active_lease_shown_size(&run->active, spare[g].allowance, clock_steady()),
        };
        need_advise(run->ledger, &advice);
    }
}

static void tend_within(struct daemon *daemon, const struct run *parent)
{
    struct machine_view view;
    struct adjustment adjustment;
    world_build(daemon, parent, &view);
    for (size_t t = 0; t < view.lease_count; t++) {
        struct run *run = run_of(view.leases[t]);
        if (!is_elastic(run))
            continue;
        run->active.forecast = learning_forecast(daemon, run->job);
        const struct gpu_view *card = &view.states[gpu_of(run)];
        if (card->capacity && card->status != GPU_CLEARING && !run->denied)
            set_ceiling(run, sched_ceiling(card));
    }
    while (sched_next_adjustment(&view, clock_steady(), &adjustment) && apply(daemon, &adjustment))
        continue;
    growth_advise(&view);
    world_free(&view);
}

void growth_tend(struct daemon *daemon)
{
    list_each (run, &daemon->runs, struct run, link) {
        if (run->active.lease.kind == LEASE_AUTO && !run->ledger)
            run->active.lease.kind = LEASE_SHARE; /* its ledger was deleted, so its size is fixed */
        if (is_elastic(run) && daemon->monitor->answered < MAX(run->sample_needed, 1))
            return;
    }
    /* The machine is tended if it has an elastic tenant, and so is each lease that is divided. */
    struct map tended = {0};
    list_each (run, &daemon->runs, struct run, link) {
        const struct run *parent = run_parent(daemon, run);
        if (is_elastic(run) && !map_get(&tended, (uintptr_t)parent)) {
            map_put(&tended, (uintptr_t)parent, run);
            tend_within(daemon, parent);
        }
    }
    map_free(&tended);
}
