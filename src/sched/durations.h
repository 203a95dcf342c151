/* How long the jobs of each lane take. The table is of fixed size: a lane may push another out. */
#pragma once

#include "sched/sched.h"

enum { GROUPS_REMEMBERED = 512 };

/* A zeroed one knows nothing. */
struct durations {
    struct group_durations {
        uint64_t demand_group;
        double runs, seconds;
    } records[GROUPS_REMEMBERED];
};

/* Notes that a run has ended, well or not. */
void durations_observe(struct durations *durations, const struct active_lease *active, double now);

/* In seconds, from the lane's runs that have ended and those that go on. */
double expected_duration(const struct machine_view *view, uint64_t demand_group, double now);
