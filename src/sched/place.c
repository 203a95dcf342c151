/*
 * Decides which job starts next. Jobs are tried by priority, then in order of submission. A job
 * that cannot start reserves room, so that later jobs cannot delay it for ever. Within limits,
 * short jobs may use reserved room (backfill) or go before a long job.
 */
#include "base/alloc.h"
#include "sched/choose.h"
#include "sched/durations.h"

/* An auto job's size is only a guess, so this many later jobs may pass before it reserves room. */
#define PASSES_BEFORE_AUTO_RESERVES 12

/*
 * Reserved room stands idle until the jobs in the way end, and a job that has run for long will
 * probably run on. So a job reserves room only after it has waited this many times their age. It
 * reserves at once if they are young.
 */
#define WAITS_PER_AGE 4
#define YOUNG_SECONDS 60

/*
 * Jobs that are short enough may backfill reserved room. The limit on their duration falls as the
 * wait grows, so backfill ends. After a wait of this many times the blocker's age, the limit equals
 * that age.
 */
#define BACKFILL_WAITS_PER_AGE 128

/*
 * A job that can start lets much shorter jobs go first for as long as it has waited, up to this
 * limit. A job is much shorter if its expected duration is smaller by this factor.
 */
#define MOST_YIELDED_SECONDS 3600
#define MUCH_SHORTER_FACTOR 4

/* A running job that must end before a waiting one can start. */
struct blocker {
    double age;
    uint64_t demand_group;
};

struct backfill_limit {
    double longest;
    struct blocker blocker;
};

/* The resources that waiting jobs have reserved. */
struct reservations {
    gpuset gpus;
    gpuset backfill; /* The reserved GPUs that short jobs may use. */
    struct backfill_limit limits[MAX_GPUS];
    cpu_set_t cpus;
    bool host_mem;
    uint64_t gpus_for, host_for;
};

/* Where one candidate could go. */
struct placement {
    gpuset fitting;
    gpuset open;       /* It fits, and no reservation keeps it off. */
    gpuset attainable; /* It would fit once our own jobs there had ended. */
    uint64_t bytes[MAX_GPUS];
};

/* The state of one call of sched_place(). */
struct round {
    const struct machine_view *view;
    double now;
    struct usage_totals totals;
    struct reservations reservations;
    gpuset reserved_from_lower; /* These GPUs are reserved only against lower priorities. */
};

static gpuset backfill_gpus(const struct round *round, const struct candidate *candidate,
                            gpuset backfill)
{
    gpuset set = 0;
    double duration =
        backfill ? expected_duration(round->view, candidate->demand_group, round->now) : 0;
    gpuset_each (g, backfill) {
        const struct backfill_limit *limit = &round->reservations.limits[g];
        /* A job of the blocker's group would end after it, unless the blocker is far overdue. */
        bool alike = candidate->demand_group == limit->blocker.demand_group &&
                     duration * MUCH_SHORTER_FACTOR > limit->blocker.age;
        if (duration <= limit->longest && !alike)
            set |= gpuset_of(g);
    }
    return set;
}

static void find_placement(const struct round *round, const struct candidate *candidate,
                           struct placement *placement)
{
    placement->fitting = placement->open = placement->attainable = 0;
    if (candidate->demand->gpus == 0)
        return;
    gpuset_each (g, candidate->demand->allowed_gpus) {
        placement->bytes[g] = 0;
        enum obstacle obstacle =
            fit(round->view, &round->totals, candidate, g, round->now, &placement->bytes[g]);
        if (obstacle == OBSTACLE_NONE)
            placement->fitting |= gpuset_of(g);
        if (!obstacle_is_lasting(obstacle))
            placement->attainable |= gpuset_of(g);
    }
    placement->open =
        (placement->fitting & ~round->reservations.gpus) |
        backfill_gpus(round, candidate, placement->fitting & round->reservations.backfill);
}

static void grant(const struct round *round, const struct candidate *candidate,
                  const struct placement *placement, struct lease *lease)
{
    const struct demand *demand = candidate->demand;
    *lease = (struct lease){.kind = demand->kind, .host_mem = demand->host_mem};
    /* Spreading would take the room that an earlier job waits for, and has not yet reserved. */
    bool spread = !(placement->open & round->reserved_from_lower);
    lease->gpus =
        choose_gpus(round->view, &round->totals, candidate, placement->open, spread, round->now);
    gpuset_each (g, lease->gpus)
        lease->bytes = placement->bytes[g];
    lease->cores = choose_cores(round->view, &round->totals, demand, lease->gpus);
}

static enum wait wait_of(const struct round *round, struct candidate *candidate,
                         const struct placement *placement)
{
    const struct demand *demand = candidate->demand;
    cpu_set_t leased = cpuset_and(&demand->allowed_cpus, &round->totals.cores);
    cpu_set_t reserved = cpuset_and(&demand->allowed_cpus, &round->reservations.cpus);
    if (gpuset_count(placement->fitting) < demand->gpus)
        return WAIT_GPUS;
    candidate->reserved_for = round->reservations.gpus_for;
    if (gpuset_count(placement->open) < demand->gpus)
        return WAIT_RESERVED;
    if (demand->cores > 0 && CPU_COUNT(&leased) + demand->cores > demand->cpu_quota)
        return WAIT_CORES;
    if (demand->host_mem > 0 && round->totals.host_mem + demand->host_mem > demand->host_mem_limit)
        return WAIT_HOST_MEM;
    candidate->reserved_for = round->reservations.host_for;
    if ((demand->cores > 0 && CPU_COUNT(&reserved) > 0) ||
        (demand->host_mem > 0 && round->reservations.host_mem))
        return WAIT_RESERVED;
    return WAIT_NONE;
}

/* Returns the youngest job on a GPU whose end, with that of all younger ones, would make room. */
static struct blocker blocker_on(const struct round *round, const struct placement *placement,
                                 int g)
{
    const struct gpu_totals *sum = &round->totals.gpus[g];
    if (gpuset_has(placement->fitting, g))
        return (struct blocker){.age = -1};
    if (sum->leases == 0)
        return (struct blocker){0};
    uint64_t missing = minus(placement->bytes[g], gpu_room(&round->view->states[g], sum));
    uint64_t freed = 0;
    size_t i = missing > 0 ? sum->newest : sum->oldest;
    for (; i > sum->oldest; i--) {
        const struct lease *lease = &round->view->leases[i]->lease;
        if (gpuset_has(lease->gpus, g) && (freed += lease->bytes) >= missing)
            break;
    }
    const struct active_lease *active = round->view->leases[i];
    return (struct blocker){round->now - active->started, active->demand_group};
}

/* Returns the GPUs that should be free soonest, and sets `oldest` to their oldest blocker. */
static gpuset soonest_free(const struct round *round, const struct candidate *candidate,
                           const struct placement *placement, struct blocker *oldest)
{
    gpuset open = placement->attainable & ~round->reservations.gpus, set = 0;
    struct blocker blockers[MAX_GPUS];
    gpuset_each (g, open)
        blockers[g] = blocker_on(round, placement, g);
    *oldest = (struct blocker){0};
    for (int n = 0; n < candidate->demand->gpus; n++) {
        int best = -1;
        gpuset_each (g, open & ~set)
            if (best < 0 || blockers[g].age < blockers[best].age)
                best = g;
        if (best < 0)
            break;
        set |= gpuset_of(best);
        *oldest = blockers[best];
    }
    return set;
}

static void reserve_gpus(struct round *round, const struct candidate *candidate,
                         const struct placement *placement)
{
    struct reservations *reservations = &round->reservations;
    struct blocker blocker;
    gpuset gpus = soonest_free(round, candidate, placement, &blocker);
    double waited = round->now - candidate->since;
    bool young = blocker.age <= YOUNG_SECONDS;
    if (gpus && !reservations->gpus)
        reservations->gpus_for = candidate->submit_order;
    if ((!young && waited < WAITS_PER_AGE * blocker.age) ||
        (candidate->demand->kind == LEASE_AUTO &&
         candidate->passed < PASSES_BEFORE_AUTO_RESERVES)) {
        round->reserved_from_lower |= gpus;
        return;
    }
    reservations->gpus |= gpus;
    if (young)
        return;
    reservations->backfill |= gpus;
    gpuset_each (g, gpus)
        reservations->limits[g] = (struct backfill_limit){
            BACKFILL_WAITS_PER_AGE * blocker.age / waited * blocker.age, blocker};
}

static void reserve(struct round *round, const struct candidate *candidate,
                    const struct placement *placement)
{
    const struct demand *demand = candidate->demand;
    struct reservations *reservations = &round->reservations;
    if (gpuset_count(placement->attainable) < demand->gpus)
        return; /* It waits for something other than our jobs, so idle GPUs would not help. */

    reserve_gpus(round, candidate, placement);
    /* The first job to give way must not start again in its place while the others still end. */
    round->reserved_from_lower |= round->totals.vacated & placement->attainable;
    if (candidate->wait != WAIT_CORES && candidate->wait != WAIT_HOST_MEM &&
        !round->totals.preempting)
        return;
    if (!reservations->host_for)
        reservations->host_for = candidate->submit_order;
    if (demand->cores > 0)
        CPU_OR(&reservations->cpus, &reservations->cpus, &demand->allowed_cpus);
    reservations->host_mem |= demand->host_mem > 0;
}

static uint64_t place_of(const struct candidate *candidate)
{
    return candidate->place ? candidate->place : candidate->submit_order;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left,
                           *b = *(struct candidate *const *)right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (place_of(a) != place_of(b))
        return place_of(a) < place_of(b) ? -1 : 1;
    return (a->submit_order > b->submit_order) - (a->submit_order < b->submit_order);
}

/* A candidate that cannot start reserves room against the candidates after it. */
static bool can_start(struct round *round, struct candidate *candidate, struct placement *placement)
{
    find_placement(round, candidate, placement);
    candidate->wait = wait_of(round, candidate, placement);
    if (candidate->wait == WAIT_NONE)
        return true;
    if (candidate->since == 0)
        candidate->since = round->now;
    reserve(round, candidate, placement);
    return false;
}

/* Returns the duration below which a later job may go before a candidate that can start. */
static double overtaking_limit(const struct round *round, struct candidate *candidate)
{
    double now = round->now;
    if (candidate->yields_until == 0) {
        double waited = candidate->since > 0 ? now - candidate->since : 0;
        candidate->yields_until = now + MIN(waited, MOST_YIELDED_SECONDS);
    }
    return MIN(candidate->yields_until - now,
               expected_duration(round->view, candidate->demand_group, now) / MUCH_SHORTER_FACTOR);
}

/* Picks the job to start, given that the first can. Changes `lease` only for a later job. */
static size_t shortest_or_first(struct round *round, struct candidate **candidates, size_t count,
                                struct lease *lease)
{
    size_t chosen = 0;
    double limit = overtaking_limit(round, candidates[0]);
    for (size_t i = 1; limit > 0 && i < count && candidates[i]->priority == candidates[0]->priority;
         i++) {
        struct placement placement;
        if (!can_start(round, candidates[i], &placement))
            continue;
        double duration = expected_duration(round->view, candidates[i]->demand_group, round->now);
        if (duration < limit) {
            limit = duration;
            chosen = i;
            grant(round, candidates[i], &placement, lease);
        }
    }
    return chosen;
}

struct candidate *sched_place(const struct machine_view *view, struct candidate **candidates,
                              size_t count, double now, struct lease *lease)
{
    if (count == 0)
        return NULL;
    struct round round = {.view = view, .now = now};
    usage_totals_compute(&round.totals, view, now);
    qsort(candidates, count, sizeof *candidates, compare_candidates);

    for (size_t i = 0; i < count; i++) {
        if (i > 0 && candidates[i]->priority < candidates[i - 1]->priority) {
            round.reservations.gpus |= round.reserved_from_lower;
            round.reservations.backfill = 0;
        }
        struct placement placement;
        if (!can_start(&round, candidates[i], &placement))
            continue;
        grant(&round, candidates[i], &placement, lease);
        size_t chosen = i + shortest_or_first(&round, candidates + i, count - i, lease);
        for (size_t earlier = 0; earlier < chosen; earlier++)
            candidates[earlier]->passed +=
                (candidates[earlier]->demand->allowed_gpus & lease->gpus) != 0;
        return candidates[chosen];
    }
    return NULL;
}

struct active_lease sched_admit(const struct candidate *candidate, const struct lease *lease,
                                double now)
{
    bool elastic = lease->kind == LEASE_AUTO;
    struct active_lease active = {
        .lease = *lease,
        .submit_order = candidate->submit_order,
        .demand_group = candidate->demand_group,
        .started = now,
        .allowed = candidate->demand->allowed_gpus,
        .alone = elastic && candidate->alone,
        .min_gpu_mem = candidate->min_gpu_mem,
        .profiling = elastic && !candidate->alone && !candidate->forecast.known,
        .forecast = candidate->forecast,
        .time_limit = candidate->time_limit,
    };
    progress_begin(&active.progress, active.submit_order, now, now);
    return active;
}
