/*
 * Decides whether a job that has room beside others should join them. It is private to src/sched.
 */
#pragma once

#include "sched/totals.h"

/* The GPU must have jobs, and room for `places` more of the candidate's size. */
enum obstacle packing_obstacle(const struct machine_view *view, const struct usage_totals *totals,
                               const struct candidate *candidate, int g, uint64_t places,
                               double now);
