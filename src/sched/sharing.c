#include "sched/sharing.h"

#include <math.h>

#include "base/alloc.h"
#include "sched/active_lease.h"
#include "sched/totals.h"

/* An attempt counts as measured if it spent at most this part of its time at unknown levels. */
#define MOST_GUESSED_PART 0.25

/* Start-up is not measured, so sharing may have slowed an attempt that spent this part in it. */
#define MOST_START_UP_PART 0.1

/* The logarithm of an attempt's length varies by this much, even between equal trials. */
#define DURATION_NOISE 0.05

/*
 * Until one job of a command has finished, a job is expected to have this many times its work so
 * far still to do, up to a limit. A job that is past that limit has as much again.
 */
#define WORK_LEFT_FACTOR 20
#define MOST_GUESSED_SECONDS 3600

/* If a command is known to give no signal, its jobs count as working once they have settled. */
static bool is_working(const struct active_lease *active, double now)
{
    const struct speeds *speeds = active->forecast.speeds;
    if (!speeds || active->wanted)
        return false;
    bool silent = speeds->mixed.signal == SIGNAL_DURATION;
    return progress_is_working(&active->progress, now) ||
           (silent && active_lease_settled(active, now));
}

void sched_follow_progress(const struct machine_view *view, double now)
{
    struct usage_totals totals;
    int working[MAX_GPUS] = {0};
    usage_totals_compute(&totals, view, now);
    for (size_t i = 0; i < view->lease_count; i++)
        gpuset_each (g, view->leases[i]->lease.gpus)
            working[g] += is_working(view->leases[i], now);
    for (size_t i = 0; i < view->lease_count; i++) {
        struct active_lease *active = view->leases[i];
        int g = gpuset_next(active->lease.gpus, 0);
        if (active->lease.kind != LEASE_AUTO || g < 0)
            continue;
        const struct gpu_totals *sum = &totals.gpus[g];
        int others = working[g] - is_working(active, now);
        struct company company = {
            .leases = sum->leases,
            .level = 1 + others,
            .starting = others < sum->measured - (active->forecast.speeds != NULL),
            .mixed = sum->mixed,
            .unmeasured = sum->measured < sum->leases,
        };
        if (active->spike.has_data)
            active->progress.allocated_at = active->started + active->spike.data_at;
        progress_note_utilization(&active->progress, view->states[g].utilization, now);
        progress_advance(&active->progress, &company, now);
        active->work_done = active->progress.whole ? sched_sharing_result(active).seconds_alone
                                                   : active_lease_age(active, now);
    }
}

double work_left(const struct active_lease *active)
{
    double done = active->work_done, length = active->forecast.speeds->seconds_alone;
    if (length > 0) /* An overdue job is expected to run on for as long as it is overdue. */
        return fabs(length - done);
    return MAX(done, MIN(WORK_LEFT_FACTOR * done, MOST_GUESSED_SECONDS));
}

static bool is_measured_at(const struct speed_curve *curve, int level)
{
    return level <= 1 || (curve->has_baseline && level <= curve->top);
}

double expected_speed(const struct forecast *forecast, const struct speed_curve *curve, int level)
{
    if (level <= 1)
        return 1;
    if (is_measured_at(curve, level) || (curve->has_baseline && curve->slows[curve->top]))
        return MIN(speed_of_one(curve, level), 1);
    return 100 / MAX(level * forecast->needs.load, 100);
}

static int mean_level(const struct progress *progress)
{
    double seconds = progress->updated_at - progress->started;
    return progress->gpu_seconds > 0 ? MIN(lround(seconds / progress->gpu_seconds), MAX_LEVEL) : 1;
}

struct sharing_result sched_sharing_result(const struct active_lease *active)
{
    const struct progress *progress = &active->progress;
    const struct speeds *speeds = active->forecast.speeds;
    double length = progress->updated_at - progress->started, guessed = 0;
    if (!speeds || !progress->whole)
        return (struct sharing_result){progress->shared};

    struct sharing_result result = {progress->shared, .gpu_seconds = progress->gpu_seconds};
    const struct speed_curve *curve = progress->mixed ? &speeds->mixed : &speeds->own;
    bool silent = curve->signal >= SIGNAL_DURATION || !progress_has_signal(progress);
    bool slowed = active->waited > 0 || active->wanted ||
                  progress->seconds_at[0] > MOST_START_UP_PART * length;
    for (int index = 0; index <= MAX_LEVEL; index++) {
        double seconds = progress->seconds_at[index];
        int level = silent ? mean_level(progress) : index;
        result.seconds_alone += seconds * expected_speed(&active->forecast, curve, level);
        guessed += (silent ? !progress->shared : is_measured_at(curve, level)) ? 0 : seconds;
        slowed |= seconds > 0 && curve->slows[level];
    }
    result.seconds_alone = MAX(result.seconds_alone - active->waited, 0);
    result.measured = guessed <= MOST_GUESSED_PART * length && !progress->unmeasured;
    result.may_have_slowed &= slowed || !result.measured;
    return result;
}

bool sched_duration_record(const struct active_lease *active, bool finished,
                           struct speed_record *record)
{
    const struct progress *progress = &active->progress;
    struct sharing_result result = sched_sharing_result(active);
    if (result.seconds_alone <= 0)
        return false;
    *record = (struct speed_record){
        .key = active->submit_order,
        .signal = SIGNAL_DURATION,
        .mixed = progress->mixed || progress->unmeasured,
        .signalled = progress_last_signal(progress) > 0,
        .count = finished,
        .rates = {{mean_level(progress), -log(result.gpu_seconds), pow(DURATION_NOISE, 2)}},
        .seconds_alone = finished ? result.seconds_alone : active->time_limit,
    };
    return true;
}

const struct speed_curve *sched_curve_on(const struct machine_view *view,
                                         const struct speeds *speeds, int g)
{
    struct usage_totals totals;
    usage_totals_compute(&totals, view, 0);
    return gpu_curve(&totals.gpus[g], speeds);
}
