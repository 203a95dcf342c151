/* Within the policy: whether one candidate fits one GPU. */
#pragma once

#include "sched/sched.h"

/* What the tenants of one GPU add up to. */
struct tally {
    int tenants;
    size_t oldest, newest; /* among the world's */
    bool taken;            /* one of them has it alone */
    bool growing;          /* one of them waits for memory */
    bool probing;

    uint64_t granted;
    uint64_t foreseen; /* growth beyond the grants that forecasts promise */
    uint64_t spike;    /* the most that any of them may need for a spike, */
    uint64_t borrowed; /* and what the grants hold for those that have their turn */
    double load;       /* forecast, in percent */
    double
        next_start; /* starts are staggered, so that one job's size shows before the next grows */
};

struct census {
    struct tally tallies[MAX_GPUS];
    cpu_set_t cores;   /* reserved */
    uint64_t host_mem; /* reserved */
    struct needs due;  /* host resources that young auto jobs have yet to take */
};

void census_take(struct census *census, const struct world *world, double now);

static inline uint64_t minus(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline bool obstacle_is_lasting(enum obstacle obstacle)
{
    return obstacle != OBSTACLE_NONE && obstacle <= OBSTACLE_STRANGERS;
}

uint64_t card_room(const struct card *card, const struct tally *tally);

/* That, less what its tenants are expected to take, for a job whose own spike adds `spike`. */
uint64_t card_room_to_spare(const struct card *card, const struct tally *tally, uint64_t spike);

bool card_is_busy(const struct card *card, const struct tally *tally);

/* Where there is no obstacle, `bytes` is what the lease would hold; on a full GPU, the least. */
enum obstacle fit(const struct world *world, const struct census *census,
                  const struct candidate *candidate, int g, double now, uint64_t *bytes);
