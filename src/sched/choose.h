/* Chooses among the GPUs and cores open to a candidate. This header is private to src/sched. */
#pragma once

#include "sched/fit.h"

/*
 * `open` must hold at least as many GPUs as the candidate asks for. With `spread`, jobs that start
 * together are divided evenly among them.
 */
gpuset choose_gpus(const struct machine_view *view, const struct usage_totals *totals,
                   const struct candidate *candidate, gpuset open, bool spread, double now);

/* Returns the free cores that are nearest to the GPUs. */
cpu_set_t choose_cores(const struct machine_view *view, const struct usage_totals *totals,
                       const struct demand *demand, gpuset gpus);
