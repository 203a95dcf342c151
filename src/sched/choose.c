#include "sched/choose.h"

/* Prefers an empty GPU to a shared one, then an idle one to a busy one, then the tightest fit. */
static bool is_better(const struct gpu_view *states, const struct gpu_totals *sums,
                      const struct candidate *candidate, int a, int b)
{
    if (!sums[a].leases != !sums[b].leases)
        return !sums[a].leases;
    bool a_busy = gpu_is_busy(&states[a], &sums[a]), b_busy = gpu_is_busy(&states[b], &sums[b]);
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

static gpuset choose_one(const struct gpu_view *states, const struct gpu_totals *sums,
                         const struct candidate *candidate, gpuset open)
{
    int best = -1;
    gpuset_each (g, open)
        if (best < 0 || is_better(states, sums, candidate, g, best))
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
                   const struct candidate *candidate, gpuset open)
{
    int count = candidate->demand->gpus;
    return count == 0   ? 0
           : count == 1 ? choose_one(view->states, totals->gpus, candidate, open)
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
