#include "sched/spike.h"

#include "base/alloc.h"
#include "sched/fit.h"

/* A peak must stand this far above what follows, and be twice as high, to be worth taking turns. */
#define LEAST_SPIKE GIB

/* It was brief once the job has run without it for this many times as long, and the minimum. */
#define PROOF_FACTOR 2
#define LEAST_PROOF_SECONDS 0.25

/* A forecast spike is expected to be over within this many times its length, and the margin. */
#define WINDOW_FACTOR 2
#define WINDOW_MARGIN_SECONDS 2.0

/* Until a run has finished, nobody knows that the peak will not return, so room is kept longer. */
#define UNPROVEN_WINDOWS 10

/* Growth past the steady size by this factor is taken for the start of the spike. */
#define SPIKE_ONSET 1.25

static bool has_come_down(const struct active_lease *active)
{
    uint64_t steady = active->spike.steady;
    return steady > 0 && steady <= active->peak / 2 && steady + LEAST_SPIKE <= active->peak;
}

bool spike_observe(struct active_lease *active, uint64_t recent_peak, double age)
{
    struct spike_watch *watch = &active->spike;
    if (!watch->has_data && (active->allocated > 0 || recent_peak > active->used)) {
        watch->has_data = true;
        watch->data_at = age;
    }
    bool was_high = recent_peak > active->peak / 2;
    if (was_high) {
        watch->high_until = age;
        watch->steady = 0;
    }
    if (active->allocated > 0 || watch->steady > 0)
        watch->steady = MAX(watch->steady, was_high ? active->used : recent_peak);
    if (watch->steady > active->peak / 2)
        watch->steady = 0;
    return was_high && active->used <= active->peak / 2;
}

bool spike_is_proven(const struct active_lease *active, double age)
{
    const struct spike_watch *watch = &active->spike;
    return has_come_down(active) &&
           age - watch->high_until >=
               MAX(PROOF_FACTOR * (watch->high_until - watch->data_at), LEAST_PROOF_SECONDS);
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

uint64_t spike_borrowed(const struct active_lease *active, double age)
{
    const struct needs *needs = &active->forecast.needs;
    bool has_turn = is_within(active, age, 1) && !active->wanted &&
                    MAX(active->used, active->asked) > needs->spike / 2;
    return has_turn ? minus(active->lease.bytes, needs->bytes) : 0;
}

uint64_t spike_reserve(const struct active_lease *active, double age)
{
    const struct forecast *forecast = &active->forecast;
    return is_within(active, age, forecast->proven ? 1 : UNPROVEN_WINDOWS)
               ? forecast->needs.spike - forecast->needs.bytes
               : 0;
}
