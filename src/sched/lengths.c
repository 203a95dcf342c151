#include "sched/lengths.h"

/* It counts as one run, so that a lane does not seem quick because its first job crashed. */
#define FIRST_GUESS_SECONDS 3600

/* Older runs fade, since people go on to other work with the same request. */
#define RUNS_REMEMBERED 64

void lengths_observe(struct lengths *lengths, const struct tenant *tenant, double now)
{
    struct lane_record *record = &lengths->records[tenant->lane % LANES_REMEMBERED];
    if (record->lane != tenant->lane)
        *record = (struct lane_record){.lane = tenant->lane};
    if (record->runs < RUNS_REMEMBERED)
        record->runs++;
    else
        record->seconds -= record->seconds / RUNS_REMEMBERED;
    record->seconds += now - tenant->started;
}

double expected_length(const struct world *world, uint64_t lane, double now)
{
    const struct lane_record *record = &world->lengths->records[lane % LANES_REMEMBERED];
    double runs = 1, seconds = FIRST_GUESS_SECONDS;
    if (record->lane == lane) {
        runs += record->runs;
        seconds += record->seconds;
    }
    /* Short runs end first, so the mean would be too low without the time of those that go on. */
    for (size_t t = 0; t < world->tenant_count; t++)
        if (world->tenants[t]->lane == lane)
            seconds += now - world->tenants[t]->started;
    return seconds / runs;
}
