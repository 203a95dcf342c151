#include "sched/last_jobs.h"

#include <math.h>

#include "sched/durations.h"
#include "sched/sharing.h"

/* The level is planned for this many last rounds of a sweep, if that saves this part of them. */
#define LAST_ROUNDS 4
#define LEAST_SAVING 0.02

/* A job is about to end if its age is within this part of the length of its group's last job. */
#define ENDING_PART 0.12

/* A job is worth keeping for another GPU only if it would run at less than this speed here. */
#define CROWDED_SPEED 0.95

/* The work that is left of a group, in whole jobs, on the GPUs that run nothing else. */
struct backlog {
    gpuset gpus;
    gpuset ending; /* The GPUs with a job that is about to end. */
    double on_gpu[MAX_GPUS];
    double fair; /* What each would have, if the waiting jobs were divided to even them out. */
};

/* Without a measured speed, a job counts in full until it is about to end. */
static double part_left(const struct machine_view *view, const struct active_lease *active,
                        double now)
{
    const struct speeds *speeds = active->forecast.speeds;
    if (speeds && speeds->seconds_alone > 0)
        return MIN(work_left(active) / speeds->seconds_alone, 1);
    double length = latest_duration(view->durations, active->demand_group);
    return fabs(now - active->started - length) >= ENDING_PART * length;
}

static void find_backlog(struct backlog *backlog, const struct machine_view *view,
                         const struct candidate *candidate, double now)
{
    gpuset others = 0;
    *backlog = (struct backlog){0};
    for (size_t i = 0; i < view->lease_count; i++) {
        const struct active_lease *active = view->leases[i];
        int g = gpuset_next(active->lease.gpus, 0);
        if (active->demand_group != candidate->demand_group || g < 0 || active->alone) {
            others |= active->lease.gpus;
            continue;
        }
        double left = part_left(view, active, now);
        backlog->gpus |= gpuset_of(g);
        backlog->ending |= left <= ENDING_PART ? gpuset_of(g) : 0;
        backlog->on_gpu[g] += left;
    }
    backlog->gpus &= ~others;
    backlog->fair = candidate->queued;
    gpuset_each (g, backlog->gpus)
        backlog->fair += backlog->on_gpu[g];
    backlog->fair /= MAX(gpuset_count(backlog->gpus), 1);
}

/* Returns how many of the waiting jobs are due to a GPU. */
static int64_t quota(const struct backlog *backlog, int g)
{
    return MAX(llround(backlog->fair - backlog->on_gpu[g]), 0);
}

/* Counts the GPUs that will be empty as soon as the driver has freed their last job's memory. */
static int count_clearing(const struct machine_view *view, const struct usage_totals *totals,
                          const struct candidate *candidate, int g)
{
    int count = 0;
    gpuset_each (other, candidate->demand->allowed_gpus)
        count += view->states[other].status == GPU_CLEARING && totals->gpus[other].leases == 0 &&
                 view->states[other].capacity >= view->states[g].capacity;
    return count;
}

bool has_its_part(const struct machine_view *view, const struct usage_totals *totals,
                  const struct candidate *candidate, int g, double now)
{
    const struct speeds *speeds = candidate->forecast.speeds;
    const struct gpu_totals *sum = &totals->gpus[g];
    if (candidate->queued == 0 || candidate->queued > (int64_t)view->lease_count)
        return false;
    if (candidate->queued <= count_clearing(view, totals, candidate, g))
        return true;
    if (speeds && expected_speed(&candidate->forecast, gpu_curve(sum, speeds), sum->measured + 1) >=
                      CROWDED_SPEED)
        return false;
    struct backlog backlog;
    find_backlog(&backlog, view, candidate, now);
    if (!gpuset_has(backlog.gpus, g) || quota(&backlog, g) > 0)
        return false;
    /* Where speed is not measured, it waits only for a GPU that is busy and will soon have room. */
    gpuset_each (other, speeds ? backlog.gpus : backlog.gpus & backlog.ending)
        if (backlog.on_gpu[other] + 0.5 < backlog.on_gpu[g] &&
            (speeds || gpu_is_busy(&view->states[other], &totals->gpus[other])))
            return true;
    return false;
}

/* Returns the time for `jobs` on one GPU at a level, in lengths of one job alone. */
static double time_in_rounds(const struct speed_curve *curve, int jobs, int level)
{
    int rest = jobs % level;
    return (jobs - rest) / curve->speed[MIN(level, curve->best)] +
           (rest ? rest / curve->speed[MIN(rest, curve->best)] : 0);
}

int level_for_last_rounds(const struct machine_view *view, const struct usage_totals *totals,
                          const struct candidate *candidate, int g, int most, double now)
{
    const struct speed_curve *curve = &candidate->forecast.speeds->own;
    int chosen = curve->width, most_jobs = LAST_ROUNDS * curve->width;
    if (candidate->queued == 0 || candidate->queued > (int64_t)most_jobs * MAX_GPUS ||
        !curve->slows[curve->top])
        return chosen;
    struct backlog backlog;
    find_backlog(&backlog, view, candidate, now);
    int64_t jobs = totals->gpus[g].measured + quota(&backlog, g);
    if (!gpuset_has(backlog.gpus, g) || jobs > most_jobs)
        return chosen;
    most = MIN(most, MIN(2 * curve->best, MAX_LEVEL));
    for (int level = curve->best; level <= most && !curve->loses[level]; level++)
        if (time_in_rounds(curve, jobs, level) <
            (1 - LEAST_SAVING) * time_in_rounds(curve, jobs, chosen))
            chosen = level;
    return chosen;
}
