/* Decides when to restart a job because its GPU is crowded, and when to let it finish there. */
#pragma once

#include "sched/sched.h"

struct relief {
    struct active_lease *active; /* The job to stop and queue again. */
    bool for_idle_gpu;           /* Otherwise its GPU is slower with it than without. */
    int level;                   /* How many measured jobs its GPU has. */
};

/*
 * Fills in the next restart, or returns false if none is worth the work that it would lose. Call it
 * after starting jobs. `may_move` says that no job waits, so that an idle GPU would stay idle.
 */
bool sched_next_relief(const struct machine_view *view, bool may_move, double now,
                       struct relief *relief);
