/* Decides when auto leases grow and shrink, and which job restarts when a GPU is full. */
#pragma once

#include "sched/active_lease.h"

struct growth_room {
    uint64_t room;      /* How much any one lease on the GPU could grow at once. */
    uint64_t allowance; /* The memory to offer each job for an optional workspace. */
};

/* Fills `rooms`, which is indexed by the position of each GPU. */
void sched_growth_room(const struct machine_view *view, struct growth_room rooms[MAX_GPUS]);

struct adjustment {
    enum {
        ADJUST_RESIZE,  /* Set the lease to `bytes`, and clear `profiling`. */
        ADJUST_RESTART, /* Stop the job and queue it again, with `bytes` as its min_gpu_mem. */
        ADJUST_REFUSE,  /* Fail the waiting allocation, which would not fit alone either. */
    } kind;
    struct active_lease *active;
    uint64_t bytes;
};

/* Fills in the next adjustment, or returns false if none is needed now. */
bool sched_next_adjustment(const struct machine_view *view, double now,
                           struct adjustment *adjustment);
