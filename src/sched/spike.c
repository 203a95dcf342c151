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

static bool has_come_down(const struct tenant *tenant)
{
    uint64_t steady = tenant->spike.steady;
    return steady > 0 && steady <= tenant->peak / 2 && steady + LEAST_SPIKE <= tenant->peak;
}

bool spike_observe(struct tenant *tenant, uint64_t recent_peak, double age)
{
    struct spike_watch *watch = &tenant->spike;
    if (!watch->has_data && (tenant->allocated > 0 || recent_peak > tenant->used)) {
        watch->has_data = true;
        watch->data_at = age;
    }
    bool was_high = recent_peak > tenant->peak / 2;
    if (was_high) {
        watch->high_until = age;
        watch->steady = 0;
    }
    if (tenant->allocated > 0 || watch->steady > 0)
        watch->steady = MAX(watch->steady, was_high ? tenant->used : recent_peak);
    if (watch->steady > tenant->peak / 2)
        watch->steady = 0;
    return was_high && tenant->used <= tenant->peak / 2;
}

bool spike_is_proven(const struct tenant *tenant, double age)
{
    const struct spike_watch *watch = &tenant->spike;
    return has_come_down(tenant) &&
           age - watch->high_until >=
               MAX(PROOF_FACTOR * (watch->high_until - watch->data_at), LEAST_PROOF_SECONDS);
}

static bool is_within(const struct tenant *tenant, double age, int windows)
{
    const struct needs *needs = &tenant->forecast.needs;
    double window = WINDOW_FACTOR * needs->spike_seconds + WINDOW_MARGIN_SECONDS;
    return needs->spike > needs->bytes &&
           (!tenant->spike.has_data || age - tenant->spike.data_at <= windows * window);
}

bool spike_has_passed(const struct tenant *tenant, double age)
{
    return spike_is_proven(tenant, age) || (has_come_down(tenant) && is_within(tenant, age, 1));
}

bool spike_is_pending(const struct tenant *tenant, double age)
{
    return is_within(tenant, age, 1) && !has_come_down(tenant);
}

uint64_t spike_request(const struct tenant *tenant, double age)
{
    const struct needs *needs = &tenant->forecast.needs;
    bool begins = is_within(tenant, age, 1) && tenant->wanted > SPIKE_ONSET * needs->bytes;
    return begins ? MAX(tenant->wanted, needs->spike) : tenant->wanted;
}

uint64_t spike_borrowed(const struct tenant *tenant, double age)
{
    const struct needs *needs = &tenant->forecast.needs;
    bool has_turn = is_within(tenant, age, 1) && !tenant->wanted &&
                    MAX(tenant->used, tenant->asked) > needs->spike / 2;
    return has_turn ? minus(tenant->lease.bytes, needs->bytes) : 0;
}

uint64_t spike_reserve(const struct tenant *tenant, double age)
{
    const struct forecast *forecast = &tenant->forecast;
    return is_within(tenant, age, forecast->proven ? 1 : UNPROVEN_WINDOWS)
               ? forecast->needs.spike - forecast->needs.bytes
               : 0;
}
