/* Keeps trials in an order, so that finding the first few costs little however many there are. */
#pragma once

#include "search/trial.h"

struct heap {
    enum trial_order order;
    struct search_trial **trials;
    size_t count, capacity;
};

void heap_add(struct heap *heap, struct search_trial *trial);

/* The trial must be in the heap. Remove it before changing its result. */
void heap_remove(struct heap *heap, struct search_trial *trial);

/* Lists at most `most` of the first trials, in order, and returns how many it listed. */
size_t heap_first(struct heap *heap, struct search_trial **first, size_t most);

/* Frees the heap, not the trials. */
void heap_free(struct heap *heap);
