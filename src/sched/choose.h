/* Within the policy: which of the GPUs and cores that are open to a candidate it gets. */
#pragma once

#include "sched/fit.h"

/* `open` holds at least as many GPUs as the candidate asks for. */
gpuset choose_gpus(const struct machine_view *view, const struct usage_totals *totals,
                   const struct candidate *candidate, gpuset open);

/* The free cores nearest to the GPUs. */
cpu_set_t choose_cores(const struct machine_view *view, const struct usage_totals *totals,
                       const struct demand *demand, gpuset gpus);
