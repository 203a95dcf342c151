/*
 * What simulated processes know of each other's use of GPU time: who is using each unit now, and
 * how busy it has been. Callers must hold the library's lock.
 */
#pragma once

#include "sim/sim_state.h"

/* Maps the shared file. On failure it prints the reason to stderr. */
bool gpu_time_open(void);

/* A context that is running kernels on a unit. */
struct sharer {
    int64_t since; /* the time of its first kernel, which also identifies it */
    double load;   /* the fraction of the time for which it would keep the unit busy alone */
};

/* Counts the sharer until that time, so one that goes quiet or dies drops out by itself. */
void unit_join(struct unit unit, struct sharer sharer, int64_t until);

/* Returns how many times longer the sharer's work takes now than it would alone. */
double unit_slowdown(struct unit unit, struct sharer sharer);

/* Records that a sharer keeps the unit busy for that fraction of the time from `start` to `end`. */
void unit_mark_busy(struct unit unit, int64_t start, int64_t end, double fraction);

/* Returns the percentage of the last whole sampling period for which the unit was busy. */
unsigned unit_utilization(struct unit unit);
