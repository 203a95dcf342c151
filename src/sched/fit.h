/* Within the policy: whether one candidate fits one GPU. */
#pragma once

#include "sched/sched.h"

/* What the tenants of one GPU add up to. */
struct gpu_totals {
    int leases;
    size_t oldest, newest; /* among the world's */
    bool taken;            /* one of them has it alone */
    bool growing;          /* one of them waits for memory */
    bool profiling;

    uint64_t granted;
    uint64_t foreseen; /* growth beyond the grants that forecasts promise */
    uint64_t spike;    /* the most that any of them may need for a spike, */
    uint64_t borrowed; /* and what the grants hold for those that have their turn */
    double load;       /* forecast, in percent */
    double
        next_start; /* starts are staggered, so that one job's size shows before the next grows */
};

struct usage_totals {
    struct gpu_totals tallies[MAX_GPUS];
    cpu_set_t cores;   /* reserved */
    uint64_t host_mem; /* reserved */
    struct needs due;  /* host resources that young auto jobs have yet to take */
};

void usage_totals_compute(struct usage_totals *totals, const struct machine_view *view, double now);

static inline uint64_t minus(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline bool obstacle_is_lasting(enum obstacle obstacle)
{
    return obstacle != OBSTACLE_NONE && obstacle <= OBSTACLE_FOREIGN;
}

uint64_t card_room(const struct gpu_view *card, const struct gpu_totals *tally);

/* That, less what its tenants are expected to take, for a job whose own spike adds `spike`. */
uint64_t card_room_to_spare(const struct gpu_view *card, const struct gpu_totals *tally,
                            uint64_t spike);

bool card_is_busy(const struct gpu_view *card, const struct gpu_totals *tally);

/* Where there is no obstacle, `bytes` is what the lease would hold; on a full GPU, the least. */
enum obstacle fit(const struct machine_view *view, const struct usage_totals *totals,
                  const struct candidate *candidate, int g, double now, uint64_t *bytes);
