/*
 * Remembers how long the latest runs of each kind of work took, for the times that users are shown.
 * sched/durations.h serves the order of the queue instead, and lumps different commands together.
 *
 * An auto job's run time is what it would have taken with the GPU to itself.
 */
#pragma once

#include "sched/sched.h"

enum { RUN_TIMES_KEPT = 32, KINDS_OF_WORK_KEPT = 128 };

struct run_times {
    uint64_t key;
    size_t count;
    float seconds[RUN_TIMES_KEPT]; /* The oldest comes first. */
};

/* A zeroed struct is an empty table. When it is full, the work that ran longest ago is dropped. */
struct run_time_table {
    size_t count;
    struct run_times kinds[KINDS_OF_WORK_KEPT]; /* The work that ran last comes last. */
};

void run_times_observe(struct run_time_table *table, uint64_t key, double seconds);

/* Returns NULL if no run of that work is remembered. The next observation moves the result. */
const struct run_times *run_times_find(const struct run_time_table *table, uint64_t key);

/*
 * Returns when a running job should end. That is INFINITY if `times` is NULL, or if the job has
 * outlasted the other runs by so much that they say nothing of it.
 */
double expected_end(const struct active_lease *active, const struct run_times *times, double now);

/* How the next jobs of some work will run. */
struct pace {
    int level;      /* How many of them share a GPU, if they are auto. */
    double seconds; /* How long each takes at that level, or INFINITY if `times` is NULL. */
};

/* `running` has the leases of the work's jobs that are running now. */
struct pace expected_pace(const struct active_lease *const *running, size_t count,
                          const struct run_times *times, double time_limit, double now);

/* The JSON is a list of kinds of work. Loading skips any time that is not sound. */
json_t *run_times_save(const struct run_time_table *table);
void run_times_load(struct run_time_table *table, const json_t *json);
