/* Tracks how long each demand group's jobs take, in a fixed table where groups may collide. */
#pragma once

#include "sched/sched.h"

enum { GROUPS_REMEMBERED = 512 };

/* A zeroed struct is an empty table. */
struct durations {
    struct group_durations {
        uint64_t demand_group;
        double attempts, seconds;
    } records[GROUPS_REMEMBERED];
};

/* Records that an attempt has ended, whatever its outcome. */
void durations_observe(struct durations *durations, const struct active_lease *active, double now);

/* Returns the expected seconds for a job of the group, from its ended and running attempts. */
double expected_duration(const struct machine_view *view, uint64_t demand_group, double now);
