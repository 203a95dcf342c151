/*
 * Within the policy: jobs whose peak is brief and early, as a batch-size finder's is. They are
 * leased what they need after it. Their card keeps room for one spike, and they take turns at that.
 */
#pragma once

#include "sched/sched.h"

/* Takes in the most that it held since the last call. Returns whether a spike has just ended. */
bool spike_observe(struct active_lease *active, uint64_t recent_peak, double age);

/* Whether its own course shows that its peak was a spike. */
bool spike_is_proven(const struct active_lease *active, double age);

/* Whether its peak is a spike that is over, by that or by its forecast. */
bool spike_has_passed(const struct active_lease *active, double age);

/* Whether it is forecast to spike, and has yet to come down. */
bool spike_is_pending(const struct active_lease *active, double age);

/* What to lease a tenant that wants to grow: a whole spike at once, so that two never deadlock. */
uint64_t spike_request(const struct active_lease *active, double age);

/* The part of its lease that it holds for its turn, and will soon give back. */
uint64_t spike_borrowed(const struct active_lease *active, double age);

/* The room, beyond its steady size, that its card should keep for it. */
uint64_t spike_reserve(const struct active_lease *active, double age);
