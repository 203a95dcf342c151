#include "sched/durations.h"

/* It counts as one run, so that a lane does not seem quick because its first job crashed. */
#define FIRST_GUESS_SECONDS 3600

/* Older runs fade, since people go on to other work with the same request. */
#define RUNS_REMEMBERED 64

void durations_observe(struct durations *durations, const struct active_lease *active, double now)
{
    struct group_durations *record = &durations->records[active->demand_group % GROUPS_REMEMBERED];
    if (record->demand_group != active->demand_group)
        *record = (struct group_durations){.demand_group = active->demand_group};
    if (record->runs < RUNS_REMEMBERED)
        record->runs++;
    else
        record->seconds -= record->seconds / RUNS_REMEMBERED;
    record->seconds += now - active->started;
}

double expected_duration(const struct machine_view *view, uint64_t demand_group, double now)
{
    const struct group_durations *record =
        &view->durations->records[demand_group % GROUPS_REMEMBERED];
    double runs = 1, seconds = FIRST_GUESS_SECONDS;
    if (record->demand_group == demand_group) {
        runs += record->runs;
        seconds += record->seconds;
    }
    /* Short runs end first, so the mean would be too low without the time of those that go on. */
    for (size_t t = 0; t < view->lease_count; t++)
        if (view->leases[t]->demand_group == demand_group)
            seconds += now - view->leases[t]->started;
    return seconds / runs;
}
