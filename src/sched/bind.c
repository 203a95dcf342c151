#include <math.h>

#include "base/alloc.h"
#include "sched/sched.h"

/* Returns how many of the allowed CPUs match the lease's part of the allowed GPUs. */
static int fair_share(const struct machine_view *view, const struct demand *demand,
                      const struct lease *lease, int scope_gpus)
{
    double gpus = gpuset_count(lease->gpus);
    uint64_t capacity = view->states[gpuset_next(lease->gpus, 0)].capacity;
    if (lease->kind == LEASE_SHARE && capacity)
        gpus *= (double)lease->bytes / capacity;
    return MAX(1, floor(CPU_COUNT(&demand->allowed_cpus) * gpus / MAX(scope_gpus, 1)));
}

cpu_set_t sched_bind(const struct machine_view *view, const struct demand *demand,
                     const struct lease *lease, int scope_gpus)
{
    if (!lease->gpus)
        return demand->cores > 0 ? lease->cores : demand->allowed_cpus;

    /* All CPUs at one distance are taken, or two jobs would crowd onto the same part of them. */
    int share = fair_share(view, demand, lease, scope_gpus);
    cpu_set_t near = lease->cores;
    for (int distance = 0; distance < CPU_DISTANCES; distance++) {
        gpuset_each (g, lease->gpus)
            CPU_OR(&near, &near, &view->gpus[g].near_cpus[distance]);
        near = cpuset_and(&near, &demand->allowed_cpus);
        if (CPU_COUNT(&near) >= share)
            return near;
    }
    return demand->allowed_cpus;
}
