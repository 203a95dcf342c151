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
    record->latest = now - active->started;
    record->seconds += record->latest;
}

double latest_duration(const struct durations *durations, uint64_t demand_group)
{
    const struct group_durations *record = &durations->records[demand_group % GROUPS_REMEMBERED];
    return record->demand_group == demand_group ? record->latest : 0;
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

/* A group is [key, attempts, seconds, latest]. */
json_t *durations_save(const struct durations *durations)
{
    json_t *json = json_array();
    for (size_t i = 0; i < GROUPS_REMEMBERED; i++) {
        const struct group_durations *record = &durations->records[i];
        if (record->attempts > 0)
            json_array_append_new(json,
                                  json_pack("[Ifff]", (json_int_t)record->demand_group,
                                            record->attempts, record->seconds, record->latest));
    }
    return json;
}

void durations_load(struct durations *durations, const json_t *json)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        struct group_durations record;
        json_int_t key;
        if (json_unpack(json_array_get(json, i), "[IFFF]", &key, &record.attempts, &record.seconds,
                        &record.latest) < 0 ||
            record.attempts <= 0 || record.seconds < 0)
            continue;
        record.demand_group = key;
        durations->records[record.demand_group % GROUPS_REMEMBERED] = record;
    }
}
