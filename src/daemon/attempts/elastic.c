#include "daemon/attempts/elastic.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "ledger/need.h"

/* Only an optional workspace this large makes the guard understate free memory for a command. */
#define LARGE_WORKSPACE GIB

static int gpu_of(const struct attempt *attempt)
{
    return gpuset_next(attempt->active.lease.gpus, 0);
}

static const char *uuid_of(const struct attempt *attempt)
{
    return attempt->owner->machine->gpus[gpu_of(attempt)].uuid;
}

/* Publishes the lease's new size. Returns false if another daemon has just claimed its GPU. */
static bool claim_size(struct attempt *attempt, uint64_t bytes)
{
    struct lease lease = attempt->active.lease;
    bool grows = bytes > lease.bytes;
    lease.bytes = bytes;
    json_t *names = attempt_claim_names(attempt, &lease);
    bool clear = !grows || other_daemons_claim(&attempt->owner->monitor->others, &attempt->claims,
                                               names, lease.gpus);
    if (!grows)
        claims_hold(&attempt->claims, names);
    json_t *message = message_create("claim");
    put(message, "claims", names);
    if (clear)
        peer_send(&attempt->keeper->peer, json_incref(message));
    json_decref(message);
    return clear;
}

/*
 * The GPU itself refused an allocation that the lease allowed, so a foreign process has grown. The
 * lease is cut to what the job uses. The job then waits for growth like any other, until a new
 * sample has shown how much room there is.
 */
static void note_stall(struct attempt *attempt, struct ledger_account *own)
{
    attempt->card_refusals = own->card_refusals;
    attempt->stalled_need = own->refused_used + own->refused_size;
    attempt->sample_needed = monitor_want(attempt->owner->monitor, false);
    attempt->contexts_sized = 0;
    if (own->wanted) {
        own->limit = ledger_resize(attempt->ledger, uuid_of(attempt), own->used);
        own->wanted = attempt->stalled_need;
    }
}

/* A worker runs many tasks, so its peaks recur, and one failed allocation does not end it. */
static bool is_worker(const struct attempt *attempt)
{
    return attempt->job->batch->kind == BATCH_RUN;
}

static bool may_refuse_early(const struct attempt *attempt)
{
    return !attempt->active.forecast.needs_true_memory && !job_was_misled(&attempt->job->record);
}

static bool may_understate(const struct attempt *attempt)
{
    return may_refuse_early(attempt) && attempt->active.forecast.optional_workspace &&
           !is_worker(attempt);
}

static void take_reading(struct attempt *attempt, const struct ledger_account *own)
{
    struct need_reading need = need_read(attempt->ledger, own);
    uint64_t used = attempt->escapes ? MAX(own->used, attempt->measured) : own->used;
    uint64_t peak = MAX(need.peak, attempt->escapes ? MAX(used, attempt->active.peak) : 0);
    struct ledger_reading usage = {
        .used = used,
        .allocated = own->allocated,
        .peak = peak,
        .wanted = own->wanted,
        .recent_peak = is_worker(attempt) ? peak : MAX(need.recent_peak, used),
        .required_peak = need.firm_peak,
        /* A block sized by the whole GPU counts as needed once the job has been restarted. */
        .maybe_optional =
            need.awaits_block &&
            (!need.saw_true_free || (!is_worker(attempt) && attempt->job->record.restarts == 0)),
        .sized_by_whole_gpu = need.saw_true_free,
    };
    active_lease_observe(&attempt->active, &usage, clock_steady());
    attempt->optional_workspace |=
        need.largest_optional >= (may_understate(attempt) ? 1 : LARGE_WORKSPACE);
    if (need_has_misled(attempt->ledger) && !attempt->active.ending)
        attempt_stop(attempt, STOP_RESTART);
}

void elastic_conclude(struct attempt *attempt)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    if (attempt_is_elastic(attempt) && ledger_read(attempt->ledger, accounts) > 0)
        take_reading(attempt, &accounts[0]);
}

bool elastic_observe(struct attempt *attempt)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS], *own = &accounts[0];
    if (!attempt_is_elastic(attempt) || ledger_read(attempt->ledger, accounts) == 0)
        return false;
    bool refused = own->card_refusals > attempt->card_refusals;
    if (refused)
        note_stall(attempt, own);
    if (refused || !own->wanted)
        attempt->denied = false;
    if (attempt->active.lease.bytes != own->limit)
        claim_size(attempt, attempt->active.lease.bytes = own->limit);
    take_reading(attempt, own);
    loop_set_reschedule(attempt->owner->loop, true);
    return true;
}

static void set_ceiling(struct attempt *attempt, uint64_t ceiling)
{
    if (ceiling != attempt->ceiling)
        ledger_set_ceiling(attempt->ledger, uuid_of(attempt), attempt->ceiling = ceiling);
}

bool elastic_adjust(const struct adjustment *adjustment)
{
    struct active_lease *active = adjustment->active;
    struct attempt *attempt = attempt_of_lease(active);
    bool grows = adjustment->bytes > active->lease.bytes;
    switch (adjustment->kind) {
    case ADJUST_RESIZE:
        if (grows && !claim_size(attempt, adjustment->bytes)) {
            claim_size(attempt, active->lease.bytes);
            return false;
        }
        active->profiling = false;
        active->lease.bytes = ledger_resize(attempt->ledger, uuid_of(attempt), adjustment->bytes);
        if (!grows)
            claim_size(attempt, active->lease.bytes);
        /* The ledger does not shrink below its use, so the job has taken more since we looked. */
        if (active->lease.bytes > adjustment->bytes) {
            active->used = MAX(active->used, active->lease.bytes);
            active->peak = MAX(active->peak, active->used);
        }
        break;
    case ADJUST_RESTART:
        job_raise_min_gpu_mem(attempt->job, adjustment->bytes);
        attempt_stop(attempt, STOP_RESTART);
        return true;
    case ADJUST_REFUSE:
        attempt->denied = attempt->stalled_need > 0 || adjustment->bytes < attempt->ceiling;
        set_ceiling(attempt, attempt->stalled_need
                                 ? MIN(adjustment->bytes, attempt->stalled_need - 1)
                                 : adjustment->bytes);
        break;
    }
    uint64_t wanted = adjustment->kind == ADJUST_REFUSE ? 0 : active->wanted;
    active_lease_review_wait(active, wanted, clock_steady());
    return true;
}

void elastic_advise(const struct machine_view *view)
{
    struct growth_room rooms[MAX_GPUS];
    sched_growth_room(view, rooms);
    for (size_t i = 0; i < view->lease_count; i++) {
        struct attempt *attempt = attempt_of_lease(view->leases[i]);
        int g = gpu_of(attempt);
        if (g < 0 || !attempt_is_elastic(attempt))
            continue;
        struct need_advice advice = {
            .spare = rooms[g].room,
            .may_refuse_early = may_refuse_early(attempt),
            .may_understate = may_understate(attempt),
            .shown_size =
                active_lease_shown_size(&attempt->active, rooms[g].allowance, clock_steady()),
        };
        need_advise(attempt->ledger, &advice);
    }
}

struct measurement elastic_measurement(const struct attempt *attempt)
{
    struct measurement measurement =
        active_lease_measurement(&attempt->active, &attempt->needs, clock_steady());
    measurement.saw_true_memory = job_was_misled(&attempt->job->record);
    return measurement;
}

void elastic_update(struct attempt *attempt, const struct machine_view *view,
                    struct forecast forecast)
{
    const struct gpu_view *gpu = &view->states[gpu_of(attempt)];
    attempt->active.forecast = forecast;
    if (gpu->capacity && gpu->status != GPU_CLEARING && !attempt->denied)
        set_ceiling(attempt, sched_ceiling(gpu));
}

bool elastic_prepare(struct attempts *attempts)
{
    attempts_each (attempt, attempts) {
        /* An auto lease whose ledger was deleted cannot be resized, so it becomes a fixed share. */
        if (attempt->active.lease.kind == LEASE_AUTO && !attempt->ledger) {
            attempt->active.lease.kind = LEASE_SHARE;
            attempt->active.forecast.speeds = NULL;
        }
        if (attempt_is_elastic(attempt) &&
            attempts->monitor->answered < MAX(attempt->sample_needed, 1))
            return false;
    }
    return true;
}
