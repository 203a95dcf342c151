#include "sched/active_lease.h"

#include "base/alloc.h"
#include "sched/spike.h"

/* Only a rise by this factor counts as growth, so that small changes let a job settle. */
#define GROWTH_FACTOR 1.05

/* A job has this long to use memory that it asked for, before another job may be given it. */
#define TAKE_UP_SECONDS 0.25

/*
 * A job has settled once it has not grown for a part of its ramp, and for a minimum time. Until an
 * attempt has finished, the true ramp may be longer than any seen, so both are larger.
 */
#define QUIET_RAMP_DIVISOR 10
#define LEAST_QUIET_SECONDS 0.15
#define EARLY_QUIET_RAMP_DIVISOR 2
#define EARLY_LEAST_QUIET_SECONDS 0.25

/* A job that is restarted while it grows gets this part more, as it will probably ask again. */
#define RESTART_MARGIN_DIVISOR 4

void active_lease_review_wait(struct active_lease *active, uint64_t wanted, double now)
{
    if (wanted <= active->lease.bytes)
        wanted = 0;
    if (wanted && !active->wanted)
        active->waiting_since = now;
    if (!wanted && active->wanted)
        active->waited += now - active->waiting_since;
    if (wanted || active->wanted)
        active->asked_at = now;
    active->wanted = wanted;
    active->asked = MAX(active->asked, spike_request(active, active_lease_age(active, now)));
}

/* Returns the size that the job waits for, or 0 if it may be able to do without. */
static uint64_t required_want(const struct active_lease *active)
{
    return active->maybe_optional ? 0 : active->wanted;
}

static uint64_t greatest_need(const struct active_lease *active)
{
    return MAX(active->peak, required_want(active));
}

/* min_gpu_mem counts here, so that a job restarted for a returning peak keeps room for it. */
uint64_t active_lease_need(const struct active_lease *active, double now)
{
    return spike_has_passed(active, active_lease_age(active, now))
               ? MAX(active->spike.steady, MIN(active->min_gpu_mem, active->peak))
               : greatest_need(active);
}

void active_lease_observe(struct active_lease *active, const struct ledger_reading *reading,
                          double now)
{
    bool peak_fell = reading->peak < active->peak;
    active->used = reading->used;
    active->allocated = reading->allocated;
    active->peak = reading->peak;
    active->required_peak = reading->required_peak;
    active->maybe_optional = reading->maybe_optional;
    active->sized_by_whole_gpu = reading->sized_by_whole_gpu;
    active_lease_review_wait(active, reading->wanted, now);

    double age = active_lease_age(active, now);
    bool came_down = spike_observe(active, MAX(reading->recent_peak, required_want(active)), age);
    bool stale = now > active->asked_at + TAKE_UP_SECONDS && !spike_is_pending(active, age);
    if (!active->wanted && (came_down || stale))
        active->asked = 0;

    uint64_t need = active_lease_need(active, now);
    if (need > GROWTH_FACTOR * active->grown_to) {
        active->grown_to = need;
        active->grown_at = age;
    } else if (peak_fell || spike_has_passed(active, age)) {
        active->grown_to = MIN(active->grown_to, need);
    }
}

double active_lease_age(const struct active_lease *active, double now)
{
    return (active->wanted ? active->waiting_since : now) - active->started - active->waited;
}

double active_lease_time_scale(const struct active_lease *active, double now)
{
    bool in_spike = spike_granted(active, active_lease_age(active, now)) > 0;
    return in_spike ? active->forecast.needs.spike_seconds : now - active->started;
}

bool active_lease_settled(const struct active_lease *active, double now)
{
    double age = active_lease_age(active, now), ramp = active->forecast.needs.ramp;
    double quiet =
        active->forecast.any_finished
            ? MAX(LEAST_QUIET_SECONDS, ramp / QUIET_RAMP_DIVISOR)
            : MAX(EARLY_LEAST_QUIET_SECONDS, active->grown_at / EARLY_QUIET_RAMP_DIVISOR);
    /* A context alone proves nothing, since data may load for minutes before any allocation. */
    return (active->allocated > 0 || active->peak > active->used) && !active->wanted &&
           age >= ramp && age - active->grown_at >= quiet && !spike_is_pending(active, age);
}

bool active_lease_has_measurement(const struct active_lease *active, double now)
{
    double age = active_lease_age(active, now);
    bool may_hold_workspace =
        active->forecast.optional_workspace && active->peak > active->required_peak;
    if (may_hold_workspace || spike_is_pending(active, age) ||
        (spike_has_passed(active, age) && !spike_is_proven(active, age)))
        return false;
    return active_lease_settled(active, now) ||
           (active->forecast.known && active->grown_to > active->forecast.needs.bytes &&
            active->grown_at > active->forecast.needs.ramp);
}

struct measurement active_lease_measurement(const struct active_lease *active,
                                            const struct needs *measured, double now)
{
    struct measurement measurement = {.key = active->submit_order, .needs = *measured};
    measurement.needs.bytes = greatest_need(active);
    measurement.needs.load = active->progress.load;
    measurement.needs.ramp = active->grown_at;
    measurement.needs.duration = active_lease_age(active, now);
    if (spike_is_proven(active, measurement.needs.duration)) {
        measurement.needs.bytes = active->spike.steady;
        measurement.needs.spike = active->peak;
        measurement.needs.spike_seconds = active->spike.high_until - active->spike.data_at;
    }
    return measurement;
}

uint64_t active_lease_restart_size(const struct active_lease *active, double now)
{
    return required_want(active) ? active->wanted + active->wanted / RESTART_MARGIN_DIVISOR
                                 : active_lease_need(active, now);
}

/* Each workspace raises the lease, so a size based on the lease would grow with every workspace. */
uint64_t active_lease_shown_size(const struct active_lease *active, uint64_t allowance, double now)
{
    uint64_t need = MIN(active_lease_need(active, now), active->required_peak);
    return MAX(need, active->forecast.needs.bytes) + HEADROOM + allowance;
}
