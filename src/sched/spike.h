/*
 * Handles spikes: brief, early peaks of memory, such as a batch-size finder's. A job is leased the
 * steady size that it needs afterwards. Its GPU keeps room for one spike, and the jobs there use
 * that room one at a time. This header is private to src/sched.
 */
#pragma once

#include "sched/sched.h"

/* Records the job's peak since the last call. Returns whether a spike has just ended. */
bool spike_observe(struct active_lease *active, uint64_t recent_peak, double age);

/* Returns whether the job's own history shows that its peak was a spike. */
bool spike_is_proven(const struct active_lease *active, double age);

/* Returns whether the job's history or its forecast shows that its peak was a spike. */
bool spike_has_passed(const struct active_lease *active, double age);

/* Returns whether the job is forecast to spike, and has not yet come down. */
bool spike_is_pending(const struct active_lease *active, double age);

/* Returns the size to grow a lease to. A spike is granted whole, so that two never deadlock. */
uint64_t spike_request(const struct active_lease *active, double age);

/* Returns the part of the lease that is for a spike in progress, and will soon be given back. */
uint64_t spike_granted(const struct active_lease *active, double age);

/* Returns the room that the GPU should keep for the job's spike, beyond its steady size. */
uint64_t spike_reserve(const struct active_lease *active, double age);
