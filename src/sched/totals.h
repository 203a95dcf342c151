/* What the active leases add up to, and how much room that leaves on each GPU. */
#pragma once

#include "base/alloc.h"
#include "sched/sched.h"

struct gpu_totals {
    int leases;
    size_t oldest, newest; /* Indices into the view's leases. */
    bool taken;            /* One lease has the GPU to itself. */
    bool growing;          /* One job is waiting for memory. */
    bool profiling;

    /* These describe the measured jobs: see sharing.h. */
    int measured;
    const struct speeds *speeds; /* Those of the newest one. */
    bool mixed;                  /* They are not all of one command. */

    uint64_t granted;
    uint64_t forecast_growth; /* How far the jobs are expected to grow beyond their leases. */
    uint64_t spike;           /* The most extra memory that any one job may need for a spike. */
    uint64_t spike_granted;   /* The part of `granted` that is for spikes in progress. */
    double load;              /* The forecast utilization, in percent. */
    double next_start;        /* The earliest time at which another auto job may join. */
};

struct usage_totals {
    struct gpu_totals gpus[MAX_GPUS];
    cpu_set_t cores;
    uint64_t host_mem;
    bool preempting;      /* Some job is ending for the sake of another. */
    gpuset vacated;       /* The GPUs of such jobs. */
    struct needs pending; /* Cores and RAM that starting auto jobs have yet to take. */
};

void usage_totals_compute(struct usage_totals *totals, const struct machine_view *view, double now);

/* Returns the same figure as sched_room(). It is inline because fit() is the hot loop. */
static inline uint64_t gpu_room(const struct gpu_view *gpu, const struct gpu_totals *sum)
{
    return minus(gpu->capacity,
                 gpu->foreign_bytes + gpu->peer_contexts + gpu->claimed + sum->granted);
}

/* Returns the room less forecast growth and one spike. `spike` is that of a job that would join. */
static inline uint64_t gpu_uncommitted_room(const struct gpu_view *gpu,
                                            const struct gpu_totals *sum, uint64_t spike)
{
    uint64_t for_spike = minus(MAX(sum->spike, spike), sum->spike_granted);
    return minus(gpu_room(gpu, sum), sum->forecast_growth + for_spike);
}

/*
 * Returns the curve that applies to a job with these speeds, which is on the GPU or would join it.
 */
static inline const struct speed_curve *gpu_curve(const struct gpu_totals *sum,
                                                  const struct speeds *speeds)
{
    return sum->mixed || (sum->measured && sum->speeds != speeds) ? &speeds->mixed : &speeds->own;
}

bool gpu_is_busy(const struct gpu_view *gpu, const struct gpu_totals *sum);
