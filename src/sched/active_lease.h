/* Follows the memory use of one auto job, from readings of its ledger. */
#pragma once

#include "sched/sched.h"

/* A lease is this much larger than its use, so that small allocations need not ask the daemon. */
#define HEADROOM (64 * MIB)

/*
 * A reading of a job's ledger. Its peaks fall when a block proves to be an optional workspace: one
 * that the program sized by the free memory and soon gave back.
 */
struct ledger_reading {
    uint64_t used, allocated, peak; /* `allocated` leaves out the contexts. */
    uint64_t wanted;                /* The total that a waiting allocation needs, or 0. */
    uint64_t recent_peak;           /* The peak since the previous reading. */
    uint64_t required_peak;         /* The peak without a block that may still prove optional. */
    bool maybe_optional;            /* The waiting allocation may be an optional workspace. */
    bool sized_by_whole_gpu;        /* The job saw the true free memory when it sized that block. */
};

void active_lease_observe(struct active_lease *active, const struct ledger_reading *reading,
                          double now);

/* Starts or ends the job's wait for memory. Call it whenever the lease or the request changes. */
void active_lease_review_wait(struct active_lease *active, uint64_t wanted, double now);

/* Returns how long the job has run, less its waits for memory. */
double active_lease_age(const struct active_lease *active, double now);

/* Estimates how long the job's present state will last, which sets how often to read its ledger. */
double active_lease_time_scale(const struct active_lease *active, double now);

/* Returns whether the job's memory use appears to have stopped growing. */
bool active_lease_settled(const struct active_lease *active, double now);

/* Returns whether the job's size is worth learning: it has settled or outgrown its forecast. */
bool active_lease_has_measurement(const struct active_lease *active, double now);

/* Returns the job's figures so far, without parameters. `measured` gives its use of the host. */
struct measurement active_lease_measurement(const struct active_lease *active,
                                            const struct needs *measured, double now);

/* Returns the memory that the job needs from now on. A spike that is over does not count. */
uint64_t active_lease_need(const struct active_lease *active, double now);

/* Returns the memory to give the job's next attempt, if it is restarted now. */
uint64_t active_lease_restart_size(const struct active_lease *active, double now);

/*
 * Returns the memory limit to report to a job that takes optional workspaces. The guard reports the
 * lease instead if that is larger.
 */
uint64_t active_lease_shown_size(const struct active_lease *active, uint64_t allowance, double now);
