#include "search/heap.h"

#include "base/alloc.h"

/* Keys break ties, so that the order does not depend on when each trial was added. */
static bool precedes(const struct heap *heap, const struct search_trial *a,
                     const struct search_trial *b)
{
    int order = heap->order == BEST_FIRST ? trial_compare(a, b) : 0;
    return order ? order < 0 : a->key > b->key;
}

static void put(struct heap *heap, size_t place, struct search_trial *trial)
{
    heap->trials[place] = trial;
    trial->places[heap->order] = place;
}

/* Fills the hole at `place` with the trial, which then rises or sinks to where it belongs. */
static void settle(struct heap *heap, size_t place, struct search_trial *trial)
{
    struct search_trial **trials = heap->trials;
    for (; place && precedes(heap, trial, trials[(place - 1) / 2]); place = (place - 1) / 2)
        put(heap, place, trials[(place - 1) / 2]);
    for (size_t child; (child = 2 * place + 1) < heap->count; place = child) {
        child += child + 1 < heap->count && precedes(heap, trials[child + 1], trials[child]);
        if (!precedes(heap, trials[child], trial))
            break;
        put(heap, place, trials[child]);
    }
    put(heap, place, trial);
}

void heap_add(struct heap *heap, struct search_trial *trial)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 1;
        heap->trials = xrealloc(heap->trials, heap->capacity * sizeof *heap->trials);
    }
    settle(heap, heap->count++, trial);
}

void heap_remove(struct heap *heap, struct search_trial *trial)
{
    struct search_trial *last = heap->trials[--heap->count];
    if (last != trial)
        settle(heap, trial->places[heap->order], last);
}

size_t heap_first(struct heap *heap, struct search_trial **first, size_t most)
{
    size_t count = MIN(most, heap->count);
    for (size_t i = 0; i < count; i++)
        heap_remove(heap, first[i] = heap->trials[0]);
    for (size_t i = count; i--;)
        heap_add(heap, first[i]);
    return count;
}

void heap_free(struct heap *heap)
{
    free(heap->trials);
}
