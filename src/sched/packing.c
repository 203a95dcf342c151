#include "sched/packing.h"

#include "sched/active_lease.h"
#include "sched/last_jobs.h"
#include "sched/sharing.h"

/* Packing stops before the host runs short: these parts of its RAM and /dev/shm must stay free. */
#define FREE_RAM_DIVISOR 20
#define FREE_SHM_DIVISOR 5

/*
 * A job that keeps this many cores busy would slow others on a host that has none idle. It joins a
 * GPU only if the idle cores cover a part of its use.
 */
#define CPU_HEAVY_CORES 0.25
#define IDLE_CORES_DIVISOR 2

/*
 * A job whose speed is unknown may be loading data, or may never give a signal. Others wait for it
 * for a time that grows with its start-up and with the gaps between its signals. They wait longer
 * if it keeps the CPU busy, as loading does, or its command is known to give a signal. The least
 * time also outlasts NVML's sampling period.
 */
#define LEAST_PATIENCE_SECONDS 1.5
#define PATIENCE_PER_START_UP 2
#define PATIENCE_PER_INTERVAL 10
#define PATIENCE_FACTOR_FOR_LOADING 8

/* A GPU that is this busy under a job that gives no signal proves that the job is working. */
#define WORKING_PERCENT 3

/* A command with no signal runs one job alone, for comparison, in a history of this many rounds. */
#define ROUNDS_TO_PAY_FOR_BASELINE 24

/* Sharing may lengthen a job to this part of its time limit. */
#define TIME_LIMIT_PART 0.9

struct packing {
    const struct machine_view *view;
    const struct usage_totals *totals;
    const struct candidate *candidate;
    int g;
    const struct gpu_totals *sum;
    double now;
};

static bool is_tenant(const struct packing *packing, const struct active_lease *active)
{
    return active->forecast.speeds && gpuset_has(active->lease.gpus, packing->g);
}

static bool works_unseen(const struct packing *packing, const struct active_lease *active)
{
    const struct gpu_view *gpu = &packing->view->states[packing->g];
    /* Until the GPU has been idle, or a sampling period has passed, it may show the last job. */
    bool is_own =
        active->progress.saw_idle_gpu || packing->now - active->started >= LEAST_PATIENCE_SECONDS;
    return !progress_has_signal(&active->progress) && is_own && !gpu->foreign_context &&
           gpu->utilization >= WORKING_PERCENT;
}

/* Attempts too brief to measure may be the exceptions, so each allows only one more job. */
static bool has_unknown_load(const struct packing *packing, const struct active_lease *active)
{
    const struct speeds *speeds = active->forecast.speeds;
    if (speeds->mixed.signal == SIGNAL_DURATION)
        return speeds->signalled > 0 && packing->sum->measured >= speeds->signalled;
    return !speeds->mixed.has_baseline && !works_unseen(packing, active);
}

/* Returns how often the patience has run out since the later of `since` and the last signal. */
static double patience_spent(const struct packing *packing, const struct active_lease *active,
                             double start_up, double since)
{
    double patience = MAX(MAX(LEAST_PATIENCE_SECONDS, PATIENCE_PER_START_UP * start_up),
                          PATIENCE_PER_INTERVAL * progress_interval(&active->progress));
    return (packing->now - MAX(since, progress_last_signal(&active->progress))) / patience;
}

/* The GPU admits one more job each time that the patience with its oldest runs out. */
static bool awaits_load(const struct packing *packing)
{
    for (size_t i = 0; i < packing->view->lease_count; i++) {
        const struct active_lease *active = packing->view->leases[i];
        if (!is_tenant(packing, active) || !has_unknown_load(packing, active))
            continue;
        bool loading = active->cores >= CPU_HEAVY_CORES ||
                       active->forecast.speeds->mixed.signal < SIGNAL_DURATION;
        /* A job may never allocate, so until it does, the time that its siblings took stands in. */
        double start_up =
            active->spike.has_data ? active->spike.data_at : active->forecast.needs.ramp;
        return patience_spent(packing, active, start_up, active->started + start_up) <
               packing->sum->measured * (loading ? PATIENCE_FACTOR_FOR_LOADING : 1);
    }
    return false;
}

/* On one GPU, a new sweep's first job is measured alone, in case the old lesson no longer holds. */
static bool awaits_check(const struct packing *packing)
{
    const struct active_lease *first = packing->view->leases[packing->sum->oldest];
    return packing->candidate->forecast.speeds->unchecked && packing->sum->leases == 1 &&
           patience_spent(packing, first, first->forecast.needs.ramp, first->started) < 1;
}

/*
 * The first GPU keeps a job alone for comparison. With no signal that takes the job's whole length,
 * so it is done only in a long sweep, or where jobs are seen to slow each other.
 */
static bool awaits_baseline(const struct packing *packing)
{
    const struct candidate *candidate = packing->candidate;
    const struct speeds *speeds = candidate->forecast.speeds;
    const struct speed_curve *curve = &speeds->own;
    if (packing->g != gpuset_next(candidate->demand->allowed_gpus, 0))
        return false;
    if (curve->signal < SIGNAL_DURATION)
        return awaits_check(packing);
    if (curve->has_baseline || curve->top == 0)
        return false;
    int most = 0;
    gpuset_each (g, candidate->demand->allowed_gpus)
        most = MAX(most, packing->totals->gpus[g].measured);
    return curve->slows[curve->top] ||
           candidate->queued + speeds->attempts >= (int64_t)ROUNDS_TO_PAY_FOR_BASELINE * most;
}

static bool would_time_out(const struct packing *packing, const struct forecast *forecast,
                           double time_limit)
{
    const struct speeds *speeds = forecast->speeds;
    const struct speed_curve *curve = gpu_curve(packing->sum, speeds);
    int level = packing->sum->measured + 1;
    double speed = expected_speed(forecast, curve, level);
    bool within_noise = level <= curve->top && curve->has_baseline && !curve->slows[level];
    return time_limit > 0 && speed < 1 && !within_noise &&
           speeds->seconds_alone > TIME_LIMIT_PART * time_limit * speed;
}

/* Both the candidate and the jobs that it would join must be able to bear one more. */
static enum obstacle company_obstacle(const struct packing *packing, bool mixed)
{
    const struct candidate *candidate = packing->candidate;
    int level = MIN(packing->sum->measured + 1, MAX_LEVEL);
    bool no_gain = level > candidate->forecast.speeds->mixed.limit;
    bool too_slow = would_time_out(packing, &candidate->forecast, candidate->time_limit);
    for (size_t i = 0; i < packing->view->lease_count; i++) {
        const struct active_lease *active = packing->view->leases[i];
        if (!is_tenant(packing, active))
            continue;
        no_gain |= level > active->forecast.speeds->mixed.limit;
        too_slow |= would_time_out(packing, &active->forecast, active->time_limit);
    }
    return mixed && no_gain ? OBSTACLE_NO_GAIN : too_slow ? OBSTACLE_TIME_LIMIT : OBSTACLE_NONE;
}

static int planned_level(const struct packing *packing, uint64_t places)
{
    int most = packing->sum->measured + MIN(places, MAX_LEVEL);
    return level_for_last_rounds(packing->view, packing->totals, packing->candidate, packing->g,
                                 most, packing->now);
}

/*
 * Measured speed replaces utilisation only where it covers everything on the GPU: where all the
 * jobs there run one command that gives a signal.
 */
static enum obstacle speed_obstacle(const struct packing *packing, uint64_t places)
{
    const struct gpu_totals *sum = packing->sum;
    const struct gpu_view *gpu = &packing->view->states[packing->g];
    const struct speeds *speeds = packing->candidate->forecast.speeds;
    enum obstacle by_utilization = gpu_is_busy(gpu, sum) ? OBSTACLE_BUSY : OBSTACLE_NONE;
    if (awaits_load(packing))
        return OBSTACLE_LOAD_UNKNOWN;
    if (!speeds || sum->measured == 0)
        return by_utilization;

    const struct speed_curve *curve = gpu_curve(sum, speeds);
    int level = MIN(sum->measured + 1, MAX_LEVEL);
    bool mixed = curve == &speeds->mixed;
    bool stepwise = !mixed && curve->has_baseline && curve->signal != SIGNAL_DURATION;
    if (!mixed && level > (stepwise ? planned_level(packing, places) : curve->limit))
        return curve->width > curve->best ? OBSTACLE_MEASURING : OBSTACLE_NO_GAIN;
    if (!mixed && awaits_baseline(packing))
        return OBSTACLE_MEASURING;
    enum obstacle obstacle = company_obstacle(packing, mixed);
    bool covered =
        stepwise && sum->measured == sum->leases && !gpu->foreign_context && !gpu->claims;
    return obstacle || covered ? obstacle : by_utilization;
}

static enum obstacle host_obstacle(const struct packing *packing)
{
    const struct needs *needs = &packing->candidate->forecast.needs;
    const struct needs *pending = &packing->totals->pending;
    const struct host *host = &packing->view->host;
    if (!host->known)
        return OBSTACLE_NONE;
    if (host->mem_available < needs->rss + pending->rss + host->mem_total / FREE_RAM_DIVISOR)
        return OBSTACLE_HOST_RAM;
    if (host->shm_free < host->shm_total / FREE_SHM_DIVISOR)
        return OBSTACLE_HOST_SHM;
    if (needs->cores >= CPU_HEAVY_CORES &&
        host->idle_cores < pending->cores + needs->cores / IDLE_CORES_DIVISOR)
        return OBSTACLE_HOST_CPU;
    return OBSTACLE_NONE;
}

enum obstacle packing_obstacle(const struct machine_view *view, const struct usage_totals *totals,
                               const struct candidate *candidate, int g, uint64_t places,
                               double now)
{
    struct packing packing = {view, totals, candidate, g, &totals->gpus[g], now};
    if (candidate->demand->kind == LEASE_AUTO) {
        if (now < packing.sum->next_start)
            return OBSTACLE_STARTING;
        enum obstacle obstacle = speed_obstacle(&packing, places);
        if (obstacle || (obstacle = host_obstacle(&packing)))
            return obstacle;
    }
    return candidate->demand->gpus == 1 && has_its_part(view, totals, candidate, g, now)
               ? OBSTACLE_SPREADING
               : OBSTACLE_NONE;
}
