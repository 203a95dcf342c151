/* A search's space and its trials: which are the best, which the newest, and what is taken. */
#pragma once

#include "base/map.h"
#include "search/axis.h"
#include "search/heap.h"

struct history {
    struct axis axes[TPE_MAX_DIMENSIONS];
    size_t axis_count;
    uint64_t points; /* The number of combinations of cells, or 0 if that is too large to count. */

    struct search_trial **trials;
    size_t trial_count;
    struct map by_key;
    struct map taken;   /* From a point's identity to the number of trials that take it. */
    struct heap best;   /* The trials that are done or pruned. */
    struct heap newest; /* Those, and the ones that failed or still run. */
};

void history_init(struct history *history, const struct tpe_dimension *dimensions, size_t count);
void history_free(struct history *history);

void history_record(struct history *history, uint64_t key, const double *point,
                    struct tpe_result result);

bool history_is_taken(const struct history *history, const double *point);

/* Picks a free point, with no regard to the results. Returns false if there is none. */
bool history_find_free(const struct history *history, uint64_t seed, double *point);
