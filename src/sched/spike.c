#include "sched/spike.h"

#include "base/alloc.h"

/* A spike is worth sharing only if it is this many times the later use, and this far above it. */
#define SPIKE_RATIO 2
#define LEAST_SPIKE GIB

/* A peak was brief once the job has run this many times as long without it, and the minimum. */
#define PROOF_FACTOR 2
#define LEAST_PROOF_SECONDS 0.25

/* A forecast spike should be over within this many times its length, plus the margin. */
#define WINDOW_FACTOR 2
#define WINDOW_MARGIN_SECONDS 2.0

/* Until an attempt finishes, the peak may yet return, so room is kept this many times longer. */
#define EARLY_WINDOWS 10

/* Growth past the steady size by this factor is taken as the start of the spike. */
#define SPIKE_ONSET 1.25

static bool has_come_down(const struct active_lease *active)
{
    uint64_t steady = active->spike.steady;
    return steady > 0 && steady <= active->peak / SPIKE_RATIO &&
           steady + LEAST_SPIKE <= active->peak;
}

bool spike_observe(struct active_lease *active, uint64_t recent_peak, double age)
{
    struct spike_history *history = &active->spike;
    if (!history->has_data && (active->allocated > 0 || recent_peak > active->used)) {
        history->has_data = true;
        history->data_at = age;
    }
    bool was_high = recent_peak > active->peak / SPIKE_RATIO;
    if (was_high) {
        history->high_until = age;
        history->steady = 0;
    }
    if (active->allocated > 0 || history->steady > 0)
        history->steady = MAX(history->steady, was_high ? active->used : recent_peak);
    if (history->steady > active->peak / SPIKE_RATIO)
        history->steady = 0;
    return was_high && active->used <= active->peak / SPIKE_RATIO;
}

bool spike_is_proven(const struct active_lease *active, double age)
{
    const struct spike_history *history = &active->spike;
    return has_come_down(active) &&
           age - history->high_until >=
               MAX(PROOF_FACTOR * (history->high_until - history->data_at), LEAST_PROOF_SECONDS);
}

static bool is_within(const struct active_lease *active, double age, int windows)
{
    const struct needs *needs = &active->forecast.needs;
    double window = WINDOW_FACTOR * needs->spike_seconds + WINDOW_MARGIN_SECONDS;
    return needs->spike > needs->bytes &&
           (!active->spike.has_data || age - active->spike.data_at <= windows * window);
}

bool spike_has_passed(const struct active_lease *active, double age)
{
    return spike_is_proven(active, age) || (has_come_down(active) && is_within(active, age, 1));
}

bool spike_is_pending(const struct active_lease *active, double age)
{
    return is_within(active, age, 1) && !has_come_down(active);
}

uint64_t spike_request(const struct active_lease *active, double age)
{
    const struct needs *needs = &active->forecast.needs;
    bool begins = is_within(active, age, 1) && active->wanted > SPIKE_ONSET * needs->bytes;
    return begins ? MAX(active->wanted, needs->spike) : active->wanted;
}

uint64_t spike_granted(const struct active_lease *active, double age)
{
    const struct needs *needs = &active->forecast.needs;
    bool in_spike = is_within(active, age, 1) && !active->wanted &&
                    MAX(active->used, active->asked) > needs->spike / SPIKE_RATIO;
    return in_spike ? minus(active->lease.bytes, needs->bytes) : 0;
}

uint64_t spike_reserve(const struct active_lease *active, double age)
{
    const struct forecast *forecast = &active->forecast;
    return is_within(active, age, forecast->any_finished ? 1 : EARLY_WINDOWS)
               ? forecast->needs.spike - forecast->needs.bytes
               : 0;
}
