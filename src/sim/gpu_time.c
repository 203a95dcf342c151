/* As with the rest of the shared state, the file is valid when it is all zeros and has no lock. */
#include "sim/gpu_time.h"

#include <sys/param.h>

#define TICK MIN_SAMPLING_PERIOD

/*
 * A period is reported this long after its end, because processes record some of their work late.
 */
#define REPORT_DELAY (20 * MILLISECOND)

/* A sharer whose time runs out later than this was stored before a reboot. */
#define LONGEST_STAY (10 * SECOND)

enum {
    MAX_SHARERS = 128,
    TICKS_KEPT = 256,
    VALUE_BITS = 32, /* a cell holds the low half of a tick's number, above a value for that tick */
};

_Static_assert(2 * MAX_SAMPLING_PERIOD + REPORT_DELAY < TICK * TICKS_KEPT,
               "a period must be kept until the next one is reported");

struct place {
    _Atomic int64_t until, since;
    _Atomic double load;
};

struct timeline {
    struct place places[MAX_SHARERS];
    _Atomic uint64_t ticks[TICKS_KEPT]; /* cells of busy nanoseconds */
    _Atomic uint64_t report; /* a cell with the percentage of the period that ends then */
};

static struct timeline *timelines;

bool gpu_time_open(void)
{
    if (!timelines)
        timelines = sim_state_map("time", MAX_UNITS * sizeof *timelines);
    return timelines;
}

static bool is_current(int64_t until, int64_t now)
{
    return until > now && until < now + LONGEST_STAY;
}

/* An expired place can be lost just as it is renewed. The loser takes another at its next turn. */
static struct place *take_place(struct place *places, struct sharer sharer, int64_t until)
{
    for (struct place *place = places; place < places + MAX_SHARERS; place++)
        if (place->since == sharer.since)
            return place;
    int64_t now = monotonic_now();
    for (struct place *place = places; place < places + MAX_SHARERS; place++) {
        int64_t seen = place->until;
        if (!is_current(seen, now) && atomic_compare_exchange_strong(&place->until, &seen, until))
            return place;
    }
    return NULL;
}

void unit_join(struct unit unit, struct sharer sharer, int64_t until)
{
    struct place *place = take_place(timelines[unit_number(unit)].places, sharer, until);
    if (!place)
        return;
    place->until = until;
    place->since = sharer.since;
    place->load = sharer.load;
}

double unit_slowdown(struct unit unit, struct sharer sharer)
{
    const struct place *places = timelines[unit_number(unit)].places;
    int64_t now = monotonic_now();
    double load = sharer.load;
    bool alone = true, newest = true;
    for (const struct place *place = places; place < places + MAX_SHARERS; place++) {
        if (!is_current(place->until, now) || place->since == sharer.since)
            continue;
        alone = false;
        newest &= place->since < sharer.since;
        load += place->load;
    }
    return alone || (sim_state.unfair && !newest) ? 1 : MAX(1, sim_state.sharing * load);
}

static uint64_t make_cell(int64_t tick, uint64_t value)
{
    return (uint64_t)tick << VALUE_BITS | MIN(value, UINT32_MAX);
}

static bool is_cell_of(uint64_t cell, int64_t tick)
{
    return cell >> VALUE_BITS == (uint32_t)tick;
}

static uint64_t value_at(uint64_t cell, int64_t tick)
{
    return is_cell_of(cell, tick) ? (uint32_t)cell : 0;
}

void unit_mark_busy(struct unit unit, int64_t start, int64_t end, double fraction)
{
    struct timeline *timeline = &timelines[unit_number(unit)];

    /* An older tick will never be reported, and its cell may now belong to a newer one. */
    start = MAX(start, monotonic_now() - 2 * MAX_SAMPLING_PERIOD);
    for (int64_t tick = start / TICK; start < end && tick * TICK < end; tick++) {
        uint64_t busy = fraction * (MIN(end, (tick + 1) * TICK) - MAX(start, tick * TICK));
        _Atomic uint64_t *cell = &timeline->ticks[tick % TICKS_KEPT];
        uint64_t old = *cell;
        while (
            !atomic_compare_exchange_weak(cell, &old, make_cell(tick, value_at(old, tick) + busy)))
            continue;
    }
}

static unsigned busy_percent(const struct timeline *timeline, int64_t first, int64_t end)
{
    uint64_t busy = 0, span = (end - first) * TICK;
    for (int64_t tick = MAX(first, 0); tick < end; tick++)
        busy += value_at(timeline->ticks[tick % TICKS_KEPT], tick);
    return MIN((busy * 100 + span / 2) / span, 100);
}

/* The first reader of a period stores its figure, so that work recorded later cannot change it. */
unsigned unit_utilization(struct unit unit)
{
    struct timeline *timeline = &timelines[unit_number(unit)];
    uint64_t report = timeline->report;
    int64_t period = sim_state.sampling_period;
    int64_t boundary = (monotonic_now() - REPORT_DELAY) / period * period, end = boundary / TICK;
    if (is_cell_of(report, end))
        return value_at(report, end);
    unsigned percent = busy_percent(timeline, (boundary - period) / TICK, end);
    atomic_compare_exchange_strong(&timeline->report, &report, make_cell(end, percent));
    return is_cell_of(report, end) ? value_at(report, end) : percent;
}
