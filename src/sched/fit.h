/* Decides whether one candidate fits on one GPU. This header is private to src/sched. */
#pragma once

#include "sched/totals.h"

static inline bool obstacle_is_lasting(enum obstacle obstacle)
{
    return obstacle != OBSTACLE_NONE && obstacle <= OBSTACLE_FOREIGN;
}

/* Sets `bytes` to the lease's size if it fits, or on a full GPU to the least that would do. */
enum obstacle fit(const struct machine_view *view, const struct usage_totals *totals,
                  const struct candidate *candidate, int g, double now, uint64_t *bytes);
