#include "sched/relief.h"

#include "sched/active_lease.h"
#include "sched/sharing.h"
#include "sched/totals.h"

/* Lost work counts this many times, since the saving is only a forecast. */
#define LOST_WORK_WEIGHT 2

/*
 * A job moves to an idle GPU if it has done at most this part, and would need this part of the
 * time.
 */
#define BARELY_BEGUN_PART 0.34
#define MOVED_TIME_PART 0.85

/* The measured jobs on one GPU that have not been told to stop. */
struct tenants {
    int level;
    struct active_lease *oldest, *newest;
};

static double speed_now(const struct active_lease *active, const struct gpu_totals *sum, int level)
{
    return expected_speed(&active->forecast, gpu_curve(sum, active->forecast.speeds), level);
}

static bool stays(const struct active_lease *active, int g)
{
    return active->forecast.speeds && !active->ending && gpuset_has(active->lease.gpus, g);
}

static struct tenants find_tenants(const struct machine_view *view, int g)
{
    struct tenants tenants = {0};
    for (size_t i = 0; i < view->lease_count; i++) {
        if (!stays(view->leases[i], g))
            continue;
        if (tenants.level++ == 0)
            tenants.oldest = view->leases[i];
        tenants.newest = view->leases[i];
    }
    return tenants;
}

/* Returns the seconds of work that the GPU loses in each second, against its best level. */
static double loss_rate(const struct machine_view *view, const struct gpu_totals *sum, int g,
                        int level)
{
    double loss = 0;
    int index = MIN(level, MAX_LEVEL);
    for (size_t i = 0; i < view->lease_count; i++) {
        if (!stays(view->leases[i], g))
            continue;
        const struct speed_curve *curve = gpu_curve(sum, view->leases[i]->forecast.speeds);
        if (curve->loses[index] && level > curve->limit)
            loss += (curve->speed[curve->best] - curve->speed[index]) / level;
    }
    return loss;
}

/* Left alone, the GPU goes on losing until its oldest job ends. */
static bool is_worth_undoing(const struct machine_view *view, const struct gpu_totals *sum, int g,
                             const struct tenants *tenants)
{
    double loss = loss_rate(view, sum, g, tenants->level);
    return loss > 0 &&
           loss * work_left(tenants->oldest) > LOST_WORK_WEIGHT * tenants->newest->work_done *
                                                   speed_now(tenants->oldest, sum, tenants->level);
}

static bool is_worth_moving(const struct gpu_totals *sum, const struct tenants *tenants)
{
    double done = tenants->newest->work_done, left = work_left(tenants->newest);
    double speed = speed_now(tenants->newest, sum, tenants->level);
    return done <= BARELY_BEGUN_PART * (done + left) &&
           (done + left) * speed < MOVED_TIME_PART * left;
}

static bool has_idle_gpu(const struct machine_view *view, const struct usage_totals *totals,
                         const struct active_lease *active, double now)
{
    uint64_t size = MAX(active_lease_need(active, now), active->lease.bytes);
    gpuset_each (g, active->allowed) {
        const struct gpu_view *gpu = &view->states[g];
        if (gpu->status == GPU_OPEN && totals->gpus[g].leases == 0 && !gpu->claims &&
            !gpu->other_daemon_next && !gpu->foreign_context &&
            gpu_room(gpu, &totals->gpus[g]) >= size)
            return true;
    }
    return false;
}

bool sched_next_relief(const struct machine_view *view, bool may_move, double now,
                       struct relief *relief)
{
    struct usage_totals totals;
    gpuset crowded = 0;
    usage_totals_compute(&totals, view, now);
    for (size_t i = 0; i < view->lease_count; i++) {
        may_move &= !view->leases[i]->ending; /* That job may be on its way to the idle GPU. */
        gpuset_each (g, view->leases[i]->lease.gpus)
            crowded |= totals.gpus[g].measured > 1 ? gpuset_of(g) : 0;
    }
    *relief = (struct relief){0};
    gpuset_each (g, crowded) {
        const struct gpu_totals *sum = &totals.gpus[g];
        struct tenants tenants = find_tenants(view, g);
        if (tenants.level < 2)
            continue;
        if (is_worth_undoing(view, sum, g, &tenants)) {
            *relief = (struct relief){tenants.newest, false, tenants.level};
            break;
        }
        if (may_move && tenants.level > relief->level &&
            has_idle_gpu(view, &totals, tenants.newest, now) && is_worth_moving(sum, &tenants))
            *relief = (struct relief){tenants.newest, true, tenants.level};
    }
    return relief->active;
}
