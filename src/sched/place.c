/*
 * Which job starts next. Jobs are tried by priority, then by age. One that cannot start keeps room
 * from those behind it, so that they cannot delay it for ever. Short jobs pass, within bounds.
 */
#include "base/alloc.h"
#include "sched/choose.h"
#include "sched/durations.h"

/* An auto job's size is only a guess, so it lets a few others by before it keeps room. */
#define PASSES_BEFORE_AUTO_KEEPS 12

/*
 * Room that is kept stands idle until the jobs in the way end, and a job that has run for long will
 * likely run for long yet. So a job keeps room only once it has waited this many times their age,
 * or at once if they are young.
 */
#define WAITS_PER_AGE 4
#define YOUNG_SECONDS 60

/*
 * Even then it lends the room to jobs that are short enough. The limit falls as it waits, so
 * lending ends: once it has waited this many times the age of the job in its way, the limit is that
 * age.
 */
#define LENDING_WAITS_PER_AGE 128

/* A job that has waited lets much shorter ones go first: for as long again, and this at most. */
#define MOST_YIELDED_SECONDS 3600

#define MUCH_SHORTER 4

/* A job that must end before a waiting one can start. */
struct blocker {
    double age;
    uint64_t demand_group;
};

struct backfill_limit {
    double longest;
    struct blocker blocker;
};

/* What waiting jobs keep from later ones, and for whom. */
struct reservations {
    gpuset gpus;
    gpuset lent; /* of those */
    struct backfill_limit backfill_limits[MAX_GPUS];
    cpu_set_t cpus;
    bool host_mem;
    uint64_t gpus_for, host_for;
};

/* How one candidate stands with each GPU. */
struct prospects {
    gpuset fitting;
    gpuset open;       /* it fits, and no earlier job keeps it off */
    gpuset attainable; /* it would fit once our own jobs there had ended */
    uint64_t bytes[MAX_GPUS];
};

struct round {
    const struct machine_view *view;
    double now;
    struct usage_totals totals;
    struct reservations reservations;
    gpuset kept_from_lower; /* kept only from jobs of a lower priority */
};

static gpuset borrowable(const struct round *round, const struct candidate *candidate, gpuset lent)
{
    gpuset set = 0;
    double length = lent ? expected_duration(round->view, candidate->demand_group, round->now) : 0;
    gpuset_each (g, lent) {
        const struct backfill_limit *backfill_limit = &round->reservations.backfill_limits[g];
        /* A job like the blocker would end after it, unless the blocker is far overdue. */
        bool alike = candidate->demand_group == backfill_limit->blocker.demand_group &&
                     length * MUCH_SHORTER > backfill_limit->blocker.age;
        if (length <= backfill_limit->longest && !alike)
            set |= gpuset_of(g);
    }
    return set;
}

static void survey(const struct round *round, const struct candidate *candidate,
                   struct prospects *prospects)
{
    prospects->fitting = prospects->open = prospects->attainable = 0;
    if (candidate->demand->gpus == 0)
        return;
    gpuset_each (g, candidate->demand->allowed_gpus) {
        prospects->bytes[g] = 0;
        enum obstacle obstacle =
            fit(round->view, &round->totals, candidate, g, round->now, &prospects->bytes[g]);
        if (obstacle == OBSTACLE_NONE)
            prospects->fitting |= gpuset_of(g);
        if (!obstacle_is_lasting(obstacle))
            prospects->attainable |= gpuset_of(g);
    }
    prospects->open = (prospects->fitting & ~round->reservations.gpus) |
                      borrowable(round, candidate, prospects->fitting & round->reservations.lent);
}

static void grant(const struct round *round, const struct candidate *candidate,
                  const struct prospects *prospects, struct lease *lease)
{
    const struct demand *demand = candidate->demand;
    *lease = (struct lease){.kind = demand->kind, .host_mem = demand->host_mem};
    lease->gpus = choose_gpus(round->view, &round->totals, candidate, prospects->open);
    gpuset_each (g, lease->gpus)
        lease->bytes = prospects->bytes[g];
    lease->cores = choose_cores(round->view, &round->totals, demand, lease->gpus);
}

static enum wait wait_of(const struct round *round, struct candidate *candidate,
                         const struct prospects *prospects)
{
    const struct demand *demand = candidate->demand;
    cpu_set_t reserved = cpuset_and(&demand->allowed_cpus, &round->totals.cores);
    cpu_set_t reservations = cpuset_and(&demand->allowed_cpus, &round->reservations.cpus);
    if (gpuset_count(prospects->fitting) < demand->gpus)
        return WAIT_GPUS;
    candidate->reserved_for = round->reservations.gpus_for;
    if (gpuset_count(prospects->open) < demand->gpus)
        return WAIT_RESERVED;
    if (demand->cores > 0 && CPU_COUNT(&reserved) + demand->cores > demand->cpu_quota)
        return WAIT_CORES;
    if (demand->host_mem > 0 && round->totals.host_mem + demand->host_mem > demand->host_mem_limit)
        return WAIT_HOST_MEM;
    candidate->reserved_for = round->reservations.host_for;
    if ((demand->cores > 0 && CPU_COUNT(&reservations) > 0) ||
        (demand->host_mem > 0 && round->reservations.host_mem))
        return WAIT_RESERVED;
    return WAIT_NONE;
}

/* The youngest job on a GPU whose end, with that of all younger ones, would make room. */
static struct blocker blocker_on(const struct round *round, const struct prospects *prospects,
                                 int g)
{
    const struct gpu_totals *tally = &round->totals.tallies[g];
    if (gpuset_has(prospects->fitting, g))
        return (struct blocker){.age = -1};
    if (tally->leases == 0)
        return (struct blocker){0};
    uint64_t missing = minus(prospects->bytes[g], card_room(&round->view->states[g], tally));
    uint64_t freed = 0;
    size_t t = missing > 0 ? tally->newest : tally->oldest;
    for (; t > tally->oldest; t--) {
        const struct lease *lease = &round->view->leases[t]->lease;
        if (gpuset_has(lease->gpus, g) && (freed += lease->bytes) >= missing)
            break;
    }
    const struct active_lease *active = round->view->leases[t];
    return (struct blocker){round->now - active->started, active->demand_group};
}

/* The GPUs that should be free soonest, and the oldest job in the way on those. */
static gpuset nearest(const struct round *round, const struct candidate *candidate,
                      const struct prospects *prospects, struct blocker *oldest)
{
    gpuset open = prospects->attainable & ~round->reservations.gpus, set = 0;
    struct blocker blockers[MAX_GPUS];
    gpuset_each (g, open)
        blockers[g] = blocker_on(round, prospects, g);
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

static void keep_gpus(struct round *round, const struct candidate *candidate,
                      const struct prospects *prospects)
{
    struct reservations *reservations = &round->reservations;
    struct blocker blocker;
    gpuset gpus = nearest(round, candidate, prospects, &blocker);
    double waited = round->now - candidate->since;
    bool young = blocker.age <= YOUNG_SECONDS;
    if (gpus && !reservations->gpus)
        reservations->gpus_for = candidate->submit_order;
    if ((!young && waited < WAITS_PER_AGE * blocker.age) ||
        (candidate->demand->kind == LEASE_AUTO && candidate->passed < PASSES_BEFORE_AUTO_KEEPS)) {
        round->kept_from_lower |= gpus;
        return;
    }
    reservations->gpus |= gpus;
    if (young)
        return;
    reservations->lent |= gpus;
    gpuset_each (g, gpus)
        reservations->backfill_limits[g] = (struct backfill_limit){
            LENDING_WAITS_PER_AGE * blocker.age / waited * blocker.age, blocker};
}

static void keep_room(struct round *round, const struct candidate *candidate,
                      const struct prospects *prospects)
{
    const struct demand *demand = candidate->demand;
    struct reservations *reservations = &round->reservations;
    if (gpuset_count(prospects->attainable) < demand->gpus)
        return; /* it waits for a stranger, and idle GPUs would not bring that nearer */

    keep_gpus(round, candidate, prospects);
    if (candidate->wait != WAIT_CORES && candidate->wait != WAIT_HOST_MEM)
        return;
    if (!reservations->host_for)
        reservations->host_for = candidate->submit_order;
    if (demand->cores > 0)
        CPU_OR(&reservations->cpus, &reservations->cpus, &demand->allowed_cpus);
    reservations->host_mem |= demand->host_mem > 0;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left,
                           *b = *(struct candidate *const *)right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return (a->submit_order > b->submit_order) - (a->submit_order < b->submit_order);
}

/* If it cannot, it keeps room from the candidates that come after it. */
static bool can_start(struct round *round, struct candidate *candidate, struct prospects *prospects)
{
    survey(round, candidate, prospects);
    candidate->wait = wait_of(round, candidate, prospects);
    if (candidate->wait == WAIT_NONE)
        return true;
    if (candidate->since == 0)
        candidate->since = round->now;
    keep_room(round, candidate, prospects);
    return false;
}

/* A later job must be expected to take less than this, to go before one that could start. */
static double yields_to(const struct round *round, struct candidate *candidate)
{
    double now = round->now;
    if (candidate->yields_until == 0) {
        double waited = candidate->since > 0 ? now - candidate->since : 0;
        candidate->yields_until = now + MIN(waited, MOST_YIELDED_SECONDS);
    }
    return MIN(candidate->yields_until - now,
               expected_duration(round->view, candidate->demand_group, now) / MUCH_SHORTER);
}

/* Given that the first can start: which does. `lease` is changed only if that is a later one. */
static size_t shortest_or_first(struct round *round, struct candidate **candidates, size_t count,
                                struct lease *lease)
{
    size_t chosen = 0;
    double limit = yields_to(round, candidates[0]);
    for (size_t i = 1; limit > 0 && i < count && candidates[i]->priority == candidates[0]->priority;
         i++) {
        struct prospects prospects;
        if (!can_start(round, candidates[i], &prospects))
            continue;
        double length = expected_duration(round->view, candidates[i]->demand_group, round->now);
        if (length < limit) {
            limit = length;
            chosen = i;
            grant(round, candidates[i], &prospects, lease);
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
            round.reservations.gpus |= round.kept_from_lower;
            round.reservations.lent = 0;
        }
        struct prospects prospects;
        if (!can_start(&round, candidates[i], &prospects))
            continue;
        grant(&round, candidates[i], &prospects, lease);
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
    return (struct active_lease){
        .lease = *lease,
        .submit_order = candidate->submit_order,
        .demand_group = candidate->demand_group,
        .started = now,
        .allowed = candidate->demand->allowed_gpus,
        .alone = elastic && candidate->alone,
        .min_gpu_mem = candidate->min_gpu_mem,
        .profiling = elastic && !candidate->alone && !candidate->forecast.known,
        .forecast = candidate->forecast,
    };
}
