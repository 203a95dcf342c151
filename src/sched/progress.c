#include "sched/progress.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sched/statistics.h"

/*
 * A window is a part of the time for which the job has worked, or of its start-up time if that is
 * longer. So a job of seconds is measured in time to matter, and a job of days is not judged by its
 * first moments.
 */
#define LEAST_WINDOW_SECONDS 0.1
#define MOST_WINDOW_SECONDS 10.0
#define WINDOWS_PER_TIME_WORKED 10
#define WINDOWS_PER_START_UP 20

/*
 * A job may work in bursts, as when its data loader is starved. A window then ends only after a gap
 * of this part of the usual one, so that it holds whole bursts, or else after this many such gaps.
 */
#define BURST_GAP_PART 0.5
#define GAPS_PER_WINDOW 4

/*
 * A job has stopped working after this many windows without a signal, or as many of its gaps as
 * fill a window. One that has worked steadily is also given this many seconds.
 */
#define QUIET_WINDOWS 2
#define LEAST_QUIET_SECONDS 2.0

/* A job warms up for as long as it took to start, up to this many seconds. */
#define MOST_WARM_UP_SECONDS 60

/* A stay counts from this many windows on, so that one odd window cannot set its median. */
#define LEAST_WINDOWS 3

/* A window is assumed to vary by this part, with the weight of this many windows. */
#define PRIOR_NOISE 0.1
#define PRIOR_WINDOWS 2

/* One odd window adds at most this much to the spread, in natural logarithms. */
#define MOST_DEVIATION 0.3

/* A median's variance is about this many times a mean's, for three values and for many. */
#define MEDIAN_INEFFICIENCY 1.5

/* However many windows agree, a job's speed drifts by about this part between two stays. */
#define DRIFT 0.015

/* In its first stay, a job was still starting if it then speeds up or stalls by these factors. */
#define WARM_UP_FACTOR 1.25
#define STALL_FACTOR 8

/* From this utilisation on, a shared GPU shows only a lower bound on the load of each job. */
#define SATURATED_PERCENT 95

void progress_begin(struct progress *progress, uint64_t job_key, double started, double now)
{
    uint64_t key = hash_bytes(hash_bytes(HASH_SEED, &job_key, sizeof job_key), &now, sizeof now);
    progress->started = started;
    progress->updated_at = progress->level_since = now;
    progress->whole = started == now;
    progress->company = (struct company){.leases = 1, .level = 1};
    for (int signal = 0; signal < SIGNAL_DURATION; signal++)
        progress->meters[signal].record = (struct speed_record){key, signal};
}

void progress_note(struct progress *progress, enum progress_signal signal,
                   struct progress_mark mark)
{
    struct meter *meter = &progress->meters[signal];
    if (meter->marks > 0 && !(mark.count > meter->latest.count && mark.at > meter->latest.at))
        return;
    if (meter->marks++ == 0)
        meter->first = meter->window_start = meter->latest = mark;

    /*
     * A gap counts only if one as long came before. One that is longer than any window is a pause.
     */
    meter->gap = mark.at - meter->latest.at;
    if (meter->gap <= MOST_WINDOW_SECONDS) {
        double recurring = MIN(meter->gap, meter->longest_gap);
        meter->squared_gaps += recurring * recurring;
        meter->longest_gap = MAX(meter->longest_gap, meter->gap);
    }
    meter->latest = mark;
}

bool progress_has_signal(const struct progress *progress)
{
    for (int signal = 0; signal < SIGNAL_DURATION; signal++)
        if (progress->meters[signal].marks > 0)
            return true;
    return false;
}

/* Loading data comes after the first allocation, and says nothing of how long warm-up will take. */
static double start_up_seconds(const struct progress *progress, const struct meter *meter)
{
    double end =
        progress->allocated_at ? MIN(progress->allocated_at, meter->first.at) : meter->first.at;
    return end - progress->started;
}

static double window_seconds(const struct progress *progress, const struct meter *meter)
{
    double seconds = MAX((meter->latest.at - meter->first.at) / WINDOWS_PER_TIME_WORKED,
                         start_up_seconds(progress, meter) / WINDOWS_PER_START_UP);
    return MIN(MAX(seconds, LEAST_WINDOW_SECONDS), MOST_WINDOW_SECONDS);
}

/* A job may print its settings and its progress in loading data, so lines are the last resort. */
static bool is_outranked(const struct progress *progress, enum progress_signal signal)
{
    return signal == SIGNAL_LINES && progress->meters[SIGNAL_LAUNCHES].marks > 0;
}

static double mean_gap(const struct meter *meter)
{
    return meter->marks > 1 ? (meter->latest.at - meter->first.at) / (meter->marks - 1) : 0;
}

bool progress_is_working(const struct progress *progress, double now)
{
    for (int signal = 0; signal < SIGNAL_DURATION; signal++) {
        const struct meter *meter = &progress->meters[signal];
        if (meter->marks == 0 || is_outranked(progress, signal))
            continue;
        double gap = MAX(meter->longest_gap, mean_gap(meter));
        double quiet =
            MAX(MAX(QUIET_WINDOWS * window_seconds(progress, meter), GAPS_PER_WINDOW * gap),
                meter->level > 0 ? LEAST_QUIET_SECONDS : 0);
        if (meter->latest.at >= MIN(now - quiet, progress->updated_at))
            return true;
    }
    return false;
}

double progress_last_signal(const struct progress *progress)
{
    double at = 0;
    for (int signal = 0; signal < SIGNAL_DURATION; signal++)
        if (progress->meters[signal].marks > 1)
            at = MAX(at, progress->meters[signal].latest.at);
    return at;
}

double progress_interval(const struct progress *progress)
{
    double longest = 0;
    for (int signal = 0; signal < SIGNAL_DURATION; signal++)
        longest = MAX(longest, mean_gap(&progress->meters[signal]));
    return longest;
}

/* Summarises the newest windows of the present stay, leaving out the last `skipped`. */
static struct level_rate stay_rate(const struct meter *meter, int skipped)
{
    double values[WINDOWS_KEPT], squares = PRIOR_WINDOWS * PRIOR_NOISE * PRIOR_NOISE;
    int count = MIN(meter->windows, WINDOWS_KEPT) - skipped;
    for (int i = 0; i < count; i++)
        values[i] = meter->log_rates[(meter->windows - 1 - skipped - i) % WINDOWS_KEPT];
    double middle = median(values, count);
    for (int i = 0; i < count; i++)
        squares += pow(MIN(fabs(values[i] - middle), MOST_DEVIATION), 2);
    double variance = MEDIAN_INEFFICIENCY * squares / (PRIOR_WINDOWS + count - 1) / count;
    return (struct level_rate){MIN(meter->level, MAX_LEVEL), middle + log(meter->level),
                               variance + DRIFT * DRIFT};
}

static void add_rate(struct speed_record *record, struct level_rate rate)
{
    size_t i = 0;
    while (i < record->count && record->rates[i].level != rate.level)
        i++;
    struct level_rate *old = &record->rates[i];
    if (i == record->count) {
        record->rates[record->count++] = rate;
        return;
    }
    double weight = old->variance / (old->variance + rate.variance);
    old->log_rate += weight * (rate.log_rate - old->log_rate);
    old->variance = MAX(old->variance * (1 - weight), DRIFT * DRIFT);
}

/* Training goes through phases, so a long stay begins a new record, with only its last windows. */
static void end_stay(struct meter *meter)
{
    struct speed_record *record = &meter->record;
    if (meter->windows > WINDOWS_KEPT || record->count == LEVELS_PER_RECORD - 1)
        *record = (struct speed_record){record->key + 1, record->signal, record->mixed};
    if (meter->windows >= LEAST_WINDOWS)
        add_rate(record, stay_rate(meter, 0));
    meter->windows = meter->clean_windows = 0;
}

/* Drops the windows of a first stay that turn out to have come before the job's steady work. */
static void drop_warm_up(struct meter *meter)
{
    if (meter->record.count > 0 || meter->windows < LEAST_WINDOWS || meter->windows > WINDOWS_KEPT)
        return;
    double before = stay_rate(meter, 2).log_rate - log(meter->level);
    float last = meter->log_rates[meter->windows - 1];
    float previous = meter->log_rates[meter->windows - 2];
    if (MIN(last, previous) > before + log(WARM_UP_FACTOR)) {
        meter->log_rates[0] = previous;
        meter->log_rates[1] = last;
        meter->windows = 2;
    } else if (previous < before - log(STALL_FACTOR) && last > previous + log(STALL_FACTOR)) {
        meter->log_rates[0] = last;
        meter->windows = 1;
    }
    meter->clean_windows = MIN(meter->clean_windows, meter->windows);
}

static void add_window(struct meter *meter, const struct company *company, double rate)
{
    if (!(fabs(log(rate)) < MOST_LOG_RATE))
        return;
    if (company->level != meter->level)
        end_stay(meter);
    /* A job that loads data may slow its neighbours, so windows without one are preferred. */
    if (company->starting && meter->clean_windows >= LEAST_WINDOWS)
        return;
    meter->level = company->level;
    meter->record.mixed |= company->mixed;
    meter->clean_windows += !company->starting;
    meter->log_rates[meter->windows++ % WINDOWS_KEPT] = log(rate);
    drop_warm_up(meter);
    meter->changed = meter->windows >= LEAST_WINDOWS && meter->windows <= WINDOWS_KEPT;
}

/* The usual gap is the mean length of the gap in which a random moment falls. */
static bool is_window_over(const struct progress *progress, const struct meter *meter)
{
    double seconds = meter->latest.at - meter->window_start.at;
    if (seconds < window_seconds(progress, meter))
        return false;
    double usual_gap = meter->squared_gaps / (meter->latest.at - meter->first.at);
    return meter->gap >= BURST_GAP_PART * usual_gap || seconds >= GAPS_PER_WINDOW * usual_gap;
}

static void close_window(struct progress *progress, enum progress_signal signal)
{
    struct meter *meter = &progress->meters[signal];
    struct progress_mark start = meter->window_start, end = meter->latest;
    double seconds = end.at - start.at;
    if (start.at >= progress->level_since && !is_window_over(progress, meter))
        return;
    meter->window_start = end;
    /* Steps that come minutes apart would take hours to tell what launches tell in one. */
    bool too_rare = signal == SIGNAL_STEPS && meter->level == 0 &&
                    mean_gap(meter) > MOST_WINDOW_SECONDS &&
                    progress->meters[SIGNAL_LAUNCHES].marks > 0;
    if (start.at < progress->level_since || too_rare || is_outranked(progress, signal))
        return;
    double warm_up = MIN(start_up_seconds(progress, meter), MOST_WARM_UP_SECONDS);
    if (start.at > meter->first.at && end.at >= meter->first.at + warm_up)
        add_window(meter, &progress->company, (end.count - start.count) / seconds);
}

void progress_account(struct progress *progress, double now)
{
    const struct company *company = &progress->company;
    double seconds = MAX(now - progress->updated_at, 0);
    int level = progress_has_signal(progress) ? company->level : 0;
    progress->seconds_at[MIN(level, MAX_LEVEL)] += seconds;
    progress->gpu_seconds += seconds / company->leases;
    progress->updated_at = now;
}

void progress_advance(struct progress *progress, const struct company *company, double now)
{
    progress_account(progress, now);
    if (company->level != progress->company.level)
        progress->level_since = now;
    progress->company = *company;
    progress->shared |= company->leases > 1;
    progress->mixed |= company->mixed;
    progress->unmeasured |= company->unmeasured;
    for (int signal = 0; signal < SIGNAL_DURATION; signal++)
        close_window(progress, signal);
}

/* Until the GPU first shows any work, the job may be loading data, and its load is unknown. */
void progress_note_utilization(struct progress *progress, int utilization, double now)
{
    int leases = progress->company.leases;
    double seconds = now - progress->updated_at;
    bool saturated = leases > 1 && utilization >= SATURATED_PERCENT;
    progress->saw_idle_gpu |= utilization == 0;
    if (utilization < 0 || seconds <= 0 || saturated || progress->company.starting ||
        (utilization == 0 && progress->load_seconds == 0))
        return;
    progress->load_seconds += seconds;
    progress->load +=
        ((double)utilization / leases - progress->load) * seconds / progress->load_seconds;
}

bool progress_take_record(struct progress *progress, struct speed_record *record)
{
    for (int signal = 0; signal < SIGNAL_DURATION; signal++) {
        struct meter *meter = &progress->meters[signal];
        if (!meter->changed)
            continue;
        meter->changed = false;
        *record = meter->record;
        add_rate(record, stay_rate(meter, 0));
        return true;
    }
    return false;
}
