/* How long the jobs of each lane take. The table is of fixed size: a lane may push another out. */
#pragma once

#include "sched/sched.h"

enum { LANES_REMEMBERED = 512 };

/* A zeroed one knows nothing. */
struct lengths {
    struct lane_record {
        uint64_t lane;
        double runs, seconds;
    } records[LANES_REMEMBERED];
};

/* Notes that a run has ended, well or not. */
void lengths_observe(struct lengths *lengths, const struct tenant *tenant, double now);

/* In seconds, from the lane's runs that have ended and those that go on. */
double expected_length(const struct world *world, uint64_t lane, double now);
