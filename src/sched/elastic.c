#include "sched/elastic.h"

#include <math.h>

#include "base/alloc.h"
#include "sched/spike.h"
#include "sched/totals.h"

/* Lost work counts this many times, since a restart also repeats start-up and disturbs the user. */
#define RESTART_WEIGHT 3

/* A workspace of this size is enough for the fast algorithms of most convolutions. */
#define MOST_WORKSPACE_ALLOWANCE (512 * MIB)

/* A job's contexts and kernels hold at most this much memory that its ledger does not count. */
#define MOST_UNCOUNTED (4 * GIB)

/*
 * A job that waits for memory is queued again after this many times its age, and no sooner than the
 * minimum. By then the work that a restart loses is small beside the time spent waiting.
 */
#define GIVE_UP_AGE_FACTOR 4
#define LEAST_GIVE_UP_SECONDS 3.0

static bool is_elastic(const struct active_lease *active)
{
    return active->lease.kind == LEASE_AUTO && !active->ending;
}

static bool is_waiting(const struct active_lease *active)
{
    return is_elastic(active) && active->wanted > active->lease.bytes;
}

static uint64_t held(const struct active_lease *active)
{
    return MAX(active->lease.bytes, active->used);
}

static bool adjust(struct adjustment *adjustment, int kind, struct active_lease *active,
                   uint64_t bytes)
{
    *adjustment = (struct adjustment){kind, active, bytes};
    return true;
}

/* A GPU on which an allocation is waiting for memory. */
struct shortage {
    const struct machine_view *view;
    const struct usage_totals *totals;
    double now;
    int g;
    struct active_lease *waiter; /* The oldest waiting job. */
    uint64_t missing;
};

static bool shares_gpu(const struct shortage *shortage, const struct active_lease *active)
{
    return active != shortage->waiter && gpuset_has(active->lease.gpus, shortage->g);
}

/* Returns the youngest other auto job on the GPU that is older than `than`, which may be NULL. */
static struct active_lease *next_youngest(const struct shortage *shortage,
                                          const struct active_lease *than)
{
    struct active_lease *found = NULL;
    for (size_t i = 0; i < shortage->view->lease_count; i++) {
        struct active_lease *active = shortage->view->leases[i];
        if (shares_gpu(shortage, active) && is_elastic(active) &&
            (!than || active->submit_order < than->submit_order) &&
            (!found || active->submit_order > found->submit_order))
            found = active;
    }
    return found;
}

/* Takes back memory that other jobs were leased and do not use, if that ends the shortage. */
static bool take_slack(const struct shortage *shortage, struct adjustment *adjustment)
{
    struct active_lease *donor = NULL;
    uint64_t slack = 0;
    for (struct active_lease *active = NULL; (active = next_youngest(shortage, active));) {
        uint64_t spare = minus(active->lease.bytes, MAX(active->used, active->asked));
        if (spare > 0 && !donor)
            donor = active;
        slack += spare;
    }
    return donor && slack >= shortage->missing &&
           adjust(
               adjustment, ADJUST_RESIZE, donor,
               MAX(MAX(donor->used, donor->asked), minus(donor->lease.bytes, shortage->missing)));
}

/* Returns the job's expected time left: NAN if unknown, and INFINITY if it waits for memory too. */
static double time_left(const struct active_lease *active, double now)
{
    if (active->ending)
        return 0;
    if (is_waiting(active))
        return INFINITY;
    double left = active->forecast.needs.duration - active_lease_age(active, now);
    /* An overdue job is expected to run on for as long as it is overdue. */
    return active->forecast.any_finished ? fabs(left) : NAN;
}

/* Returns the time until ending jobs free enough memory: NAN if unknown, INFINITY if never. */
static double expected_wait(const struct shortage *shortage)
{
    struct active_lease **leases = shortage->view->leases;
    double soonest = INFINITY;
    uint64_t may_leave = 0;
    for (size_t i = 0; i < shortage->view->lease_count; i++) {
        double left = time_left(leases[i], shortage->now);
        if (!shares_gpu(shortage, leases[i]) || isinf(left))
            continue;
        may_leave += held(leases[i]);
        uint64_t freed = 0;
        for (size_t j = 0; j < shortage->view->lease_count; j++)
            if (shares_gpu(shortage, leases[j]) && time_left(leases[j], shortage->now) <= left)
                freed += held(leases[j]);
        if (freed >= shortage->missing)
            soonest = MIN(soonest, left);
    }
    return isinf(soonest) && may_leave >= shortage->missing ? NAN : soonest;
}

/* Work done during the wait is left out, or it would grow with the wait and always outweigh it. */
static double work_before_wait(const struct shortage *shortage, const struct active_lease *active)
{
    double now = shortage->now, began = shortage->waiter->waiting_since;
    double since = (active->wanted ? active->waiting_since : now) - began;
    return MAX(active_lease_age(active, now) - MAX(since, 0), 0);
}

/*
 * Returns the first job to restart, if restarting jobs younger than the waiter would make room.
 * Sets `lost` to the seconds of work that all of those would lose.
 */
static struct active_lease *find_victims(const struct shortage *shortage, double wait, double *lost)
{
    uint64_t freed = 0;
    for (size_t i = 0; i < shortage->view->lease_count; i++) {
        const struct active_lease *active = shortage->view->leases[i];
        freed += shares_gpu(shortage, active) && active->ending ? held(active) : 0;
    }
    *lost = 0;
    for (struct active_lease *active = NULL; freed < shortage->missing; freed += held(active)) {
        active = next_youngest(shortage, active);
        if (!active || active->submit_order < shortage->waiter->submit_order)
            return NULL;
        *lost += isnan(wait) ? work_before_wait(shortage, active)
                             : active_lease_age(active, shortage->now);
    }
    return next_youngest(shortage, NULL);
}

static bool restart(const struct shortage *shortage, struct active_lease *active,
                    struct adjustment *adjustment)
{
    uint64_t ceiling = sched_ceiling(&shortage->view->states[shortage->g]);
    uint64_t possible = minus(ceiling, shortage->view->states[shortage->g].foreign_bytes);
    return adjust(adjustment, ADJUST_RESTART, active,
                  MIN(MAX(MIN(active_lease_restart_size(active, shortage->now), possible),
                          active_lease_need(active, shortage->now)),
                      ceiling));
}

/* With no forecast, waiting as long as a restart would cost bounds the cost of a wrong guess. */
static bool is_worth_losing(double work, double wait, double waited)
{
    return isnan(wait) ? waited >= work : RESTART_WEIGHT * work < MAX(wait, waited);
}

/* Returns the youngest waiting job that would fit on another GPU. */
static struct active_lease *find_mover(const struct shortage *shortage)
{
    const struct machine_view *view = shortage->view;
    struct active_lease *mover = NULL;
    for (size_t i = 0; i < view->lease_count; i++) {
        struct active_lease *active = view->leases[i];
        if (active->ending)
            return NULL; /* The room may be about to go to the job that is ending. */
        if (!gpuset_has(active->lease.gpus, shortage->g) || !is_waiting(active) ||
            (mover && mover->submit_order > active->submit_order))
            continue;
        gpuset_each (g, active->allowed & ~active->lease.gpus) {
            const struct gpu_view *gpu = &view->states[g];
            const struct gpu_totals *sum = &shortage->totals->gpus[g];
            if (gpu->status == GPU_OPEN && !sum->taken && !sum->growing &&
                !(gpu->exclusive && sum->leases > 0) && !gpu_is_busy(gpu, sum) &&
                gpu_uncommitted_room(gpu, sum, 0) >=
                    MAX(active_lease_restart_size(active, shortage->now), active->wanted))
                mover = active;
        }
    }
    return mover;
}

static bool resolve_shortage(const struct shortage *shortage, struct adjustment *adjustment)
{
    if (take_slack(shortage, adjustment))
        return true;
    if (shortage->totals->gpus[shortage->g].spike_granted >= shortage->missing)
        return false; /* Another job's spike will soon free enough. */
    struct active_lease *waiter = shortage->waiter;
    double wait = expected_wait(shortage), waited = shortage->now - waiter->waiting_since, lost;
    if (wait == 0)
        return false;
    struct active_lease *victim = find_victims(shortage, wait, &lost);
    double own_loss = active_lease_age(waiter, shortage->now);

    struct active_lease *mover = find_mover(shortage);
    if (mover && is_worth_losing(active_lease_age(mover, shortage->now), wait, waited))
        return restart(shortage, mover, adjustment);
    if (victim && is_worth_losing(lost, wait, waited))
        return restart(shortage, victim, adjustment);
    if (waited >= MAX(GIVE_UP_AGE_FACTOR * own_loss, LEAST_GIVE_UP_SECONDS) && !victim)
        return restart(shortage, waiter, adjustment);

    /* If waiting jobs block each other, only a restart can end the deadlock. */
    for (struct active_lease *active = NULL;
         isinf(wait) && (active = next_youngest(shortage, active));)
        if (is_waiting(active) && active->used > 0)
            return restart(shortage, active, adjustment);
    return false;
}

static uint64_t full_request(const struct active_lease *active, const struct gpu_view *gpu,
                             double now)
{
    return MAX(MIN(spike_request(active, active_lease_age(active, now)), sched_ceiling(gpu)),
               active->wanted);
}

/* A spike waits for its whole size only while another spike holds memory that will be freed. */
static uint64_t least_grant(const struct active_lease *active, const struct gpu_view *gpu,
                            const struct gpu_totals *sum, double now)
{
    return sum->spike_granted ? full_request(active, gpu, now) : active->wanted;
}

/* Foreign memory that has followed a job through all its restarts is taken to be its own. */
static bool causes_foreign_usage(const struct active_lease *active, const struct gpu_view *gpu)
{
    return active->alone && gpu->foreign_in_doubt && gpu->foreign_bytes <= MOST_UNCOUNTED;
}

/* Grants the oldest request on a GPU that fits. If none fits, makes room for the oldest of all. */
static bool serve_waiters(const struct machine_view *view, const struct usage_totals *totals, int g,
                          double now, struct adjustment *adjustment)
{
    const struct gpu_view *gpu = &view->states[g];
    const struct gpu_totals *sum = &totals->gpus[g];
    uint64_t room = gpu_room(gpu, sum);
    struct shortage shortage = {view, totals, now, g};
    struct active_lease *fitting = NULL;
    for (size_t i = 0; i < view->lease_count; i++) {
        struct active_lease *active = view->leases[i];
        if (!gpuset_has(active->lease.gpus, g) || !is_waiting(active))
            continue;
        if (active->wanted > sched_ceiling(gpu) && gpu->foreign_bytes < FOREIGN_ALLOWANCE)
            return adjust(adjustment, ADJUST_REFUSE, active, sched_ceiling(gpu));
        bool fits = least_grant(active, gpu, sum, now) <= held(active) + room;
        if (!fits && causes_foreign_usage(active, gpu))
            return adjust(adjustment, ADJUST_REFUSE, active, held(active) + room);
        /*
         * The job sized a workspace by the whole GPU, before its command was known to do so. Its
         * next attempt will be shown less free memory.
         */
        if (!fits && active->maybe_optional && active->sized_by_whole_gpu &&
            active->forecast.optional_workspace)
            return restart(&shortage, active, adjustment);
        if (!shortage.waiter || active->submit_order < shortage.waiter->submit_order)
            shortage.waiter = active;
        if (fits && (!fitting || active->submit_order < fitting->submit_order))
            fitting = active;
    }
    if (fitting)
        return adjust(adjustment, ADJUST_RESIZE, fitting,
                      MIN(full_request(fitting, gpu, now) + HEADROOM, held(fitting) + room));
    if (!shortage.waiter)
        return false;
    /* Foreign processes may have taken granted memory, so the GPU can be more than full. */
    shortage.missing = sum->granted + gpu->foreign_bytes + gpu->peer_contexts + gpu->claimed +
                       least_grant(shortage.waiter, gpu, sum, now) - held(shortage.waiter) -
                       gpu->capacity;
    return resolve_shortage(&shortage, adjustment);
}

/* Returns whether the lease was raised for a spike or a workspace that the job has since freed. */
static bool has_shrunk(const struct active_lease *active, double now)
{
    return spike_has_passed(active, active_lease_age(active, now)) ||
           (active->forecast.optional_workspace && active->forecast.any_finished &&
            active->asked_at > 0);
}

static bool trim(struct active_lease *active, double now, struct adjustment *adjustment)
{
    if (!is_elastic(active) || active->alone || active->wanted)
        return false;
    uint64_t size =
        MAX(MAX(active_lease_need(active, now), active->used), active->asked) + HEADROOM;
    if (!active_lease_settled(active, now)) {
        /* A job that may still grow keeps at least the size that is forecast for it. */
        bool may_trim = active->profiling ? active->forecast.any_finished : has_shrunk(active, now);
        if (!may_trim)
            return false;
        size = MAX(size, active->forecast.needs.bytes + (active->profiling ? 0 : HEADROOM));
    }
    return (active->profiling || size < active->lease.bytes) &&
           adjust(adjustment, ADJUST_RESIZE, active, MIN(size, active->lease.bytes));
}

bool sched_next_adjustment(const struct machine_view *view, double now,
                           struct adjustment *adjustment)
{
    gpuset short_gpus = 0;
    for (size_t i = 0; i < view->lease_count; i++) {
        if (trim(view->leases[i], now, adjustment))
            return true;
        if (is_waiting(view->leases[i]))
            short_gpus |= view->leases[i]->lease.gpus;
    }
    if (!short_gpus)
        return false;
    struct usage_totals totals;
    usage_totals_compute(&totals, view, now);
    gpuset_each (g, short_gpus)
        if (serve_waiters(view, &totals, g, now, adjustment))
            return true;
    return false;
}

void sched_growth_room(const struct machine_view *view, struct growth_room rooms[MAX_GPUS])
{
    struct usage_totals totals;
    usage_totals_compute(&totals, view, 0);
    for (int g = 0; g < MAX_GPUS; g++) {
        const struct gpu_totals *sum = &totals.gpus[g];
        uint64_t room = gpu_room(&view->states[g], sum);
        uint64_t each = minus(room, sum->forecast_growth) / MAX(sum->leases, 1);
        rooms[g] = (struct growth_room){room, MIN(each, MOST_WORKSPACE_ALLOWANCE)};
    }
}
