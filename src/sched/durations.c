#include "sched/durations.h"

/* This guess counts as one attempt, so that a group does not seem quick after one early crash. */
#define FIRST_GUESS_SECONDS 3600

/* Older attempts lose weight, since people go on to other work with the same request. */
#define ATTEMPTS_REMEMBERED 64

void durations_observe(struct durations *durations, const struct active_lease *active, double now)
{
    struct group_durations *record = &durations->records[active->demand_group % GROUPS_REMEMBERED];
    if (record->demand_group != active->demand_group)
        *record = (struct group_durations){.demand_group = active->demand_group};
    if (record->attempts < ATTEMPTS_REMEMBERED)
        record->attempts++;
    else
        record->seconds -= record->seconds / ATTEMPTS_REMEMBERED;
    record->seconds += now - active->started;
}

double expected_duration(const struct machine_view *view, uint64_t demand_group, double now)
{
    const struct group_durations *record =
        &view->durations->records[demand_group % GROUPS_REMEMBERED];
    double attempts = 1, seconds = FIRST_GUESS_SECONDS;
    if (record->demand_group == demand_group) {
        attempts += record->attempts;
        seconds += record->seconds;
    }
    /* Short attempts end first, so the mean would be too low without those that are running. */
    for (size_t i = 0; i < view->lease_count; i++)
        if (view->leases[i]->demand_group == demand_group)
            seconds += now - view->leases[i]->started;
    return seconds / attempts;
}
