/* A trial as the search remembers it. */
#pragma once

#include "search/tpe.h"

enum trial_order { BEST_FIRST, NEWEST_FIRST, TRIAL_ORDERS };

struct search_trial {
    uint64_t key;
    struct tpe_result result;
    uint64_t identity;           /* It is the same for trials at the same point. */
    size_t places[TRIAL_ORDERS]; /* Where it is in the heap for each order. */
    double position[];           /* On each axis. */
};

/* Only trials that are done or pruned have a rank. This is negative if `a` is the better one. */
static inline int trial_compare(const struct search_trial *a, const struct search_trial *b)
{
    const struct tpe_result *x = &a->result, *y = &b->result;
    if (x->status != y->status)
        return x->status == TPE_DONE ? -1 : 1;
    if (x->status == TPE_PRUNED && x->progress != y->progress)
        return x->progress > y->progress ? -1 : 1;
    return (x->loss > y->loss) - (x->loss < y->loss);
}
