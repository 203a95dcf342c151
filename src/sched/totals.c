#include "sched/totals.h"

#include "sched/active_lease.h"
#include "sched/spike.h"

/* A GPU that computes for this part of the time has too little left to speed up another job. */
#define BUSY_PERCENT 85

/*
 * Starts on one GPU are a part of the ramp apart, so that one job shows its size before the next
 * grows. The gap is at most a part of the duration, or jobs that never stop growing would not pack.
 */
#define STAGGER_RAMP_DIVISOR 2
#define STAGGER_DURATION_DIVISOR 12

static double stagger(const struct forecast *forecast)
{
    if (forecast->confident)
        return 0;
    double gap = forecast->needs.ramp / STAGGER_RAMP_DIVISOR;
    return forecast->any_finished ? MIN(gap, forecast->needs.duration / STAGGER_DURATION_DIVISOR)
                                  : gap;
}

static void count_auto(struct usage_totals *totals, struct gpu_totals *sum,
                       const struct active_lease *active, double now)
{
    const struct needs *needs = &active->forecast.needs;
    sum->growing |= active->wanted > active->lease.bytes && !active->ending;
    sum->profiling |= active->profiling;
    sum->load += needs->load;
    if (active->forecast.speeds) {
        sum->mixed |= sum->measured++ > 0 && sum->speeds != active->forecast.speeds;
        sum->speeds = active->forecast.speeds;
    }
    sum->spike = MAX(sum->spike, spike_reserve(active, active_lease_age(active, now)));
    sum->spike_granted += spike_granted(active, active_lease_age(active, now));
    if (active_lease_settled(active, now))
        return;
    sum->forecast_growth += minus(needs->bytes, active->lease.bytes);
    sum->next_start = MAX(sum->next_start, active->started + stagger(&active->forecast));
    totals->pending.cores += MAX(needs->cores - active->cores, 0);
    totals->pending.rss += minus(needs->rss, active->rss);
}

void usage_totals_compute(struct usage_totals *totals, const struct machine_view *view, double now)
{
    *totals = (struct usage_totals){0};
    for (size_t i = 0; i < view->lease_count; i++) {
        const struct active_lease *active = view->leases[i];
        const struct lease *lease = &active->lease;
        CPU_OR(&totals->cores, &totals->cores, &lease->cores);
        totals->host_mem += lease->host_mem;
        totals->preempting |= active->preempted;
        totals->vacated |= active->preempted ? lease->gpus : 0;
        gpuset_each (g, lease->gpus) {
            struct gpu_totals *sum = &totals->gpus[g];
            if (sum->leases++ == 0)
                sum->oldest = i;
            sum->newest = i;
            sum->taken |= lease->kind == LEASE_WHOLE || active->alone;
            sum->granted += lease->kind == LEASE_WHOLE ? view->states[g].capacity
                                                       : MAX(lease->bytes, active->used);
            if (lease->kind == LEASE_AUTO)
                count_auto(totals, sum, active, now);
        }
    }
}

bool gpu_is_busy(const struct gpu_view *gpu, const struct gpu_totals *sum)
{
    return MAX(gpu->utilization, sum->load) >= BUSY_PERCENT;
}

uint64_t sched_ceiling(const struct gpu_view *gpu)
{
    return minus(gpu->capacity, gpu->foreign_bytes < FOREIGN_ALLOWANCE ? gpu->foreign_bytes : 0);
}

uint64_t sched_room(const struct machine_view *view, int g)
{
    struct usage_totals totals;
    usage_totals_compute(&totals, view, 0);
    return gpu_room(&view->states[g], &totals.gpus[g]);
}
