#include "sched/choose.h"

/* Jobs start together if they are of one demand group, or begin within this many seconds. */
#define TOGETHER_SECONDS 60

/* The GPUs among which a job that needs only one is to choose. */
struct choice {
    const struct gpu_view *states;
    const struct gpu_totals *sums;
    const struct candidate *candidate;
    int companions[MAX_GPUS]; /* How many jobs on each GPU start together with the candidate. */
};

/*
 * Prefers an empty GPU to a shared one, and then one that older work does not keep busy. A GPU does
 * not look busy until its new jobs begin to work, so the fewest of those come next. After that it
 * prefers an idle GPU to a busy one, and then the tightest fit.
 */
static bool is_better(const struct choice *choice, int a, int b)
{
    const struct gpu_view *states = choice->states;
    const struct gpu_totals *sums = choice->sums;
    const struct candidate *candidate = choice->candidate;
    const int *companions = choice->companions;
    if (!sums[a].leases != !sums[b].leases)
        return !sums[a].leases;
    bool a_busy = gpu_is_busy(&states[a], &sums[a]), b_busy = gpu_is_busy(&states[b], &sums[b]);
    if ((a_busy && !companions[a]) != (b_busy && !companions[b]))
        return b_busy && !companions[b];
    if (companions[a] != companions[b])
        return companions[a] < companions[b];
    if (a_busy != b_busy)
        return b_busy;
    if (candidate->demand->kind == LEASE_WHOLE)
        return false;
    uint64_t a_room = gpu_room(&states[a], &sums[a]), b_room = gpu_room(&states[b], &sums[b]);
    /* Among empty GPUs, a job whose size is only a guess takes the largest. */
    bool unsized = candidate->demand->kind == LEASE_AUTO && !sums[a].leases &&
                   (candidate->alone || !candidate->forecast.confident);
    return unsized ? a_room > b_room : a_room < b_room;
}

static gpuset choose_one(const struct machine_view *view, const struct usage_totals *totals,
                         const struct candidate *candidate, gpuset open, bool spread, double now)
{
    struct choice choice = {view->states, totals->gpus, candidate};
    for (size_t i = 0; spread && i < view->lease_count; i++) {
        const struct active_lease *active = view->leases[i];
        gpuset_each (g, active->lease.gpus)
            choice.companions[g] += active->demand_group == candidate->demand_group ||
                                    now - active->started < TOGETHER_SECONDS;
    }
    int best = -1;
    gpuset_each (g, open)
        if (best < 0 || is_better(&choice, g, best))
            best = g;
    return best < 0 ? 0 : gpuset_of(best);
}

static int closeness(const struct gpu *gpus, int g, gpuset others)
{
    int sum = 0;
    gpuset_each (other, others)
        sum += gpus[g].closeness[gpus[other].index];
    return sum;
}

/* Grows a set greedily from each GPU in turn, and returns the best-connected set. */
static gpuset choose_connected(const struct gpu *gpus, gpuset open, int count)
{
    gpuset best = 0;
    int best_score = -1;
    gpuset_each (seed, open) {
        gpuset set = gpuset_of(seed);
        int score = 0;
        while (gpuset_count(set) < count) {
            int next = seed, gain = -1;
            gpuset_each (g, open & ~set) {
                int joined = closeness(gpus, g, set);
                if (joined > gain) {
                    gain = joined;
                    next = g;
                }
            }
            set |= gpuset_of(next);
            score += gain;
        }
        if (score > best_score) {
            best_score = score;
            best = set;
        }
    }
    return best;
}

gpuset choose_gpus(const struct machine_view *view, const struct usage_totals *totals,
                   const struct candidate *candidate, gpuset open, bool spread, double now)
{
    int count = candidate->demand->gpus;
    return count == 0   ? 0
           : count == 1 ? choose_one(view, totals, candidate, open, spread, now)
                        : choose_connected(view->gpus, open, count);
}

cpu_set_t choose_cores(const struct machine_view *view, const struct usage_totals *totals,
                       const struct demand *demand, gpuset gpus)
{
    cpu_set_t free_cores = cpuset_without(&demand->allowed_cpus, &totals->cores), chosen;
    CPU_ZERO(&chosen);
    int missing = demand->cores;
    for (int distance = 0; distance <= CPU_DISTANCES && missing > 0; distance++)
        cpuset_each (cpu, &free_cores) {
            bool near = distance == CPU_DISTANCES;
            gpuset_each (g, gpus)
                near = near || CPU_ISSET(cpu, &view->gpus[g].near_cpus[distance]);
            if (!near || CPU_ISSET(cpu, &chosen))
                continue;
            CPU_SET(cpu, &chosen);
            if (--missing == 0)
                break;
        }
    return chosen;
}
