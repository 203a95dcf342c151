/* Tracks how long each demand group's jobs take, in a fixed table where groups may collide. */
#pragma once

#include "sched/run_times.h"

enum { GROUPS_REMEMBERED = 512 };

/* A zeroed struct is an empty table. */
struct durations {
    struct group_durations {
        uint64_t demand_group;
        double attempts, seconds;
        double latest; /* The length of the attempt that ended last. */
    } records[GROUPS_REMEMBERED];
    struct run_time_table run_times; /* The functions below leave this alone. */
};

/* Records that an attempt has ended, whatever its outcome. */
void durations_observe(struct durations *durations, const struct active_lease *active, double now);

/* Returns the length of the group's attempt that ended last, or 0 if none has. */
double latest_duration(const struct durations *durations, uint64_t demand_group);

/* Returns the expected seconds for a job of the group, from its ended and running attempts. */
double expected_duration(const struct machine_view *view, uint64_t demand_group, double now);

/* The JSON is a list of groups. Loading skips any that are not sound. */
json_t *durations_save(const struct durations *durations);
void durations_load(struct durations *durations, const json_t *json);
