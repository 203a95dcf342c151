/*
 * Which job starts next. Jobs are tried by priority, then by age. One that cannot start
 * keeps room from those behind it, so that they cannot delay it for ever.
 */
#include "base/alloc.h"
#include "sched/choose.h"

/* An auto job's size is only a guess, so it lets a few others by before it keeps room. */
#define PASSES_BEFORE_AUTO_KEEPS 12

/*
 * Room that is kept stands idle until the jobs in the way end, and a job that has run for long will
 * likely run for long yet. So a job keeps room only once it has waited this many times their age,
 * or at once if they are young. It is passed for no longer than a few of their lengths.
 */
#define WAITS_PER_AGE 4
#define YOUNG_SECONDS 60

/* What waiting jobs keep from later ones, and for whom. */
struct kept {
    gpuset gpus;
    cpu_set_t cpus;
    bool host_mem;
    uint64_t gpus_for, host_for;
};

/* How one candidate stands with each GPU. */
struct prospects {
    gpuset fitting;
    gpuset attainable; /* it would fit once our own jobs there had ended */
    uint64_t bytes[MAX_GPUS];
};

struct round {
    const struct world *world;
    double now;
    struct census census;
    struct kept kept;
    gpuset kept_from_lower; /* kept only from jobs of a lower priority */
};

static void survey(const struct round *round, const struct candidate *candidate,
                   struct prospects *prospects)
{
    prospects->fitting = prospects->attainable = 0;
    if (candidate->demand->gpus == 0)
        return;
    gpuset_each (g, candidate->demand->allowed_gpus) {
        prospects->bytes[g] = 0;
        enum obstacle obstacle =
            fit(round->world, &round->census, candidate, g, round->now, &prospects->bytes[g]);
        if (obstacle == OBSTACLE_NONE)
            prospects->fitting |= gpuset_of(g);
        if (!obstacle_is_lasting(obstacle))
            prospects->attainable |= gpuset_of(g);
    }
}

static void grant(const struct round *round, const struct candidate *candidate,
                  const struct prospects *prospects, struct lease *lease)
{
    const struct demand *demand = candidate->demand;
    gpuset open = prospects->fitting & ~round->kept.gpus;
    *lease = (struct lease){.kind = demand->kind, .host_mem = demand->host_mem};
    lease->gpus = choose_gpus(round->world, &round->census, candidate, open);
    gpuset_each (g, lease->gpus)
        lease->bytes = prospects->bytes[g];
    lease->cores = choose_cores(round->world, &round->census, demand, lease->gpus);
}

static enum wait wait_of(const struct round *round, struct candidate *candidate,
                         const struct prospects *prospects)
{
    const struct demand *demand = candidate->demand;
    cpu_set_t reserved = cpuset_and(&demand->allowed_cpus, &round->census.cores);
    cpu_set_t kept = cpuset_and(&demand->allowed_cpus, &round->kept.cpus);
    if (gpuset_count(prospects->fitting) < demand->gpus)
        return WAIT_GPUS;
    candidate->ahead = round->kept.gpus_for;
    if (gpuset_count(prospects->fitting & ~round->kept.gpus) < demand->gpus)
        return WAIT_TURN;
    if (demand->cores > 0 && CPU_COUNT(&reserved) + demand->cores > demand->cpu_quota)
        return WAIT_CORES;
    if (demand->host_mem > 0 && round->census.host_mem + demand->host_mem > demand->host_mem_limit)
        return WAIT_HOST_MEM;
    candidate->ahead = round->kept.host_for;
    if ((demand->cores > 0 && CPU_COUNT(&kept) > 0) ||
        (demand->host_mem > 0 && round->kept.host_mem))
        return WAIT_TURN;
    return WAIT_NONE;
}

/* How long the jobs in the candidate's way on a GPU have run: the youngest that would make room. */
static double age_in_the_way(const struct round *round, const struct prospects *prospects, int g)
{
    const struct tally *tally = &round->census.tallies[g];
    if (gpuset_has(prospects->fitting, g))
        return -1;
    uint64_t missing = minus(prospects->bytes[g], card_room(&round->world->cards[g], tally));
    uint64_t freed = 0;
    for (size_t t = tally->newest + 1; missing > 0 && t-- > tally->oldest;) {
        const struct tenant *tenant = round->world->tenants[t];
        if (gpuset_has(tenant->lease.gpus, g) && (freed += tenant->lease.bytes) >= missing)
            return round->now - tenant->started;
    }
    return tally->tenants ? round->now - round->world->tenants[tally->oldest]->started : 0;
}

/* The GPUs that should be free soonest, and the age of the oldest job in the way on those. */
static gpuset nearest(const struct round *round, const struct candidate *candidate,
                      const struct prospects *prospects, double *age)
{
    gpuset open = prospects->attainable & ~round->kept.gpus, set = 0;
    double ages[MAX_GPUS] = {0};
    gpuset_each (g, open)
        ages[g] = age_in_the_way(round, prospects, g);
    *age = 0;
    for (int n = 0; n < candidate->demand->gpus; n++) {
        int best = -1;
        gpuset_each (g, open & ~set)
            if (best < 0 || ages[g] < ages[best])
                best = g;
        if (best < 0)
            break;
        set |= gpuset_of(best);
        *age = ages[best];
    }
    return set;
}

static void keep_room(struct round *round, const struct candidate *candidate,
                      const struct prospects *prospects)
{
    const struct demand *demand = candidate->demand;
    struct kept *kept = &round->kept;
    if (gpuset_count(prospects->attainable) < demand->gpus)
        return; /* it waits for a stranger, and idle GPUs would not bring that nearer */

    double age;
    gpuset gpus = nearest(round, candidate, prospects, &age);
    bool early = age > MAX(YOUNG_SECONDS, (round->now - candidate->since) / WAITS_PER_AGE);
    if (gpus && !kept->gpus)
        kept->gpus_for = candidate->seniority;
    if (early || (demand->kind == LEASE_AUTO && candidate->passed < PASSES_BEFORE_AUTO_KEEPS))
        round->kept_from_lower |= gpus;
    else
        kept->gpus |= gpus;

    if (candidate->wait != WAIT_CORES && candidate->wait != WAIT_HOST_MEM)
        return;
    if (!kept->host_for)
        kept->host_for = candidate->seniority;
    if (demand->cores > 0)
        CPU_OR(&kept->cpus, &kept->cpus, &demand->allowed_cpus);
    kept->host_mem |= demand->host_mem > 0;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left,
                           *b = *(struct candidate *const *)right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return (a->seniority > b->seniority) - (a->seniority < b->seniority);
}

struct candidate *sched_place(const struct world *world, struct candidate **candidates,
                              size_t count, double now, struct lease *lease)
{
    if (count == 0)
        return NULL;
    struct round round = {.world = world, .now = now};
    census_take(&round.census, world, now);
    qsort(candidates, count, sizeof *candidates, compare_candidates);

    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = candidates[i];
        if (i > 0 && candidate->priority < candidates[i - 1]->priority)
            round.kept.gpus |= round.kept_from_lower;
        struct prospects prospects;
        survey(&round, candidate, &prospects);
        candidate->wait = wait_of(&round, candidate, &prospects);
        if (candidate->wait != WAIT_NONE) {
            if (candidate->since == 0)
                candidate->since = now;
            keep_room(&round, candidate, &prospects);
            continue;
        }
        grant(&round, candidate, &prospects, lease);
        for (size_t earlier = 0; earlier < i; earlier++)
            candidates[earlier]->passed +=
                (candidates[earlier]->demand->allowed_gpus & lease->gpus) != 0;
        return candidate;
    }
    return NULL;
}

struct tenant sched_admit(const struct candidate *candidate, const struct lease *lease, double now)
{
    bool elastic = lease->kind == LEASE_AUTO;
    return (struct tenant){
        .lease = *lease,
        .seniority = candidate->seniority,
        .started = now,
        .allowed = candidate->demand->allowed_gpus,
        .alone = elastic && candidate->alone,
        .probing = elastic && !candidate->alone && !candidate->forecast.known,
        .forecast = candidate->forecast,
    };
}
