#include <math.h>

#include "base/alloc.h"
#include "sched/sched.h"

/* The part of the allowed CPUs that matches the lease's part of the allowed GPUs. */
static int fair_share(const struct world *world, const struct demand *demand,
                      const struct lease *lease, int scope_gpus)
{
    double gpus = gpuset_count(lease->gpus);
    uint64_t capacity = world->cards[gpuset_next(lease->gpus, 0)].capacity;
    if (lease->kind == LEASE_SHARE && capacity)
        gpus *= (double)lease->bytes / capacity;
    return MAX(1, floor(CPU_COUNT(&demand->allowed_cpus) * gpus / MAX(scope_gpus, 1)));
}

cpu_set_t sched_bind(const struct world *world, const struct demand *demand,
                     const struct lease *lease, int scope_gpus)
{
    if (!lease->gpus)
        return demand->cores > 0 ? lease->cores : demand->allowed_cpus;

    /* A ring is taken whole, or two jobs that are far from home would crowd the same half of it. */
    int share = fair_share(world, demand, lease, scope_gpus);
    cpu_set_t near = lease->cores;
    for (int ring = 0; ring < MAX_RINGS; ring++) {
        gpuset_each (g, lease->gpus)
            CPU_OR(&near, &near, &world->gpus[g].rings[ring]);
        near = cpuset_and(&near, &demand->allowed_cpus);
        if (CPU_COUNT(&near) >= share)
            return near;
    }
    return demand->allowed_cpus;
}
