#include "base/alloc.h"
#include "sched/sched.h"

struct capacity sched_capacity(const struct machine_view *view, const struct demand *demand,
                               size_t limit)
{
    struct active_lease *started = xcalloc(limit, sizeof *started);
    struct machine_view idle = *view;
    idle.leases = xcalloc(limit, sizeof *idle.leases);
    idle.lease_count = 0;
    for (int g = 0; g < MAX_GPUS; g++)
        if (idle.states[g].status == GPU_CLEARING)
            idle.states[g].status = GPU_OPEN;

    struct candidate candidate = {.demand = demand}, *candidates[] = {&candidate};
    struct lease lease;
    for (size_t i = 0; i < limit && sched_place(&idle, candidates, 1, 0, &lease); i++) {
        started[i] = sched_admit(&candidate, &lease, 0);
        idle.leases[idle.lease_count++] = &started[i];
    }
    free(idle.leases);
    free(started);
    return (struct capacity){idle.lease_count, candidate.wait};
}
