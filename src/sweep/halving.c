#include "sweep/halving.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"

/* A binary heap with its greatest item first. */
struct heap {
    double *items;
    size_t count;
};

/* The losses at a rung, split at their median. `worse` holds its half negated. */
struct rung {
    struct heap better, worse;
};

struct halving {
    bool maximize;
    struct rung rungs[HALVING_MAX_RUNGS];
};

char *halving_parse(const char *text, bool *maximize, struct error *err)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || (!streq(colon, ":min") && !streq(colon, ":max"))) {
        refuse(err, "--stop-early needs METRIC:min or METRIC:max, such as loss:min, not '%s'",
               text);
        return NULL;
    }
    *maximize = streq(colon, ":max");
    return xstrndup(text, colon - text);
}

struct halving *halving_create(bool maximize)
{
    struct halving *halving = xcalloc(1, sizeof *halving);
    halving->maximize = maximize;
    return halving;
}

void halving_destroy(struct halving *halving)
{
    if (!halving)
        return;
    for (size_t i = 0; i < HALVING_MAX_RUNGS; i++) {
        free(halving->rungs[i].better.items);
        free(halving->rungs[i].worse.items);
    }
    free(halving);
}

static void heap_push(struct heap *heap, double item)
{
    size_t i = heap->count;
    APPEND(heap->items, heap->count) = item;
    for (; i > 0 && heap->items[(i - 1) / 2] < item; i = (i - 1) / 2)
        heap->items[i] = heap->items[(i - 1) / 2];
    heap->items[i] = item;
}

/* Adds an item, then removes and returns the greatest, which may be the same one. */
static double heap_exchange(struct heap *heap, double item)
{
    if (heap->count == 0 || item >= heap->items[0])
        return item;
    double greatest = heap->items[0];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < heap->count; i = child) {
        child += child + 1 < heap->count && heap->items[child + 1] > heap->items[child];
        if (heap->items[child] <= item)
            break;
        heap->items[i] = heap->items[child];
    }
    heap->items[i] = item;
    return greatest;
}

bool halving_report(struct halving *halving, size_t rung, double value)
{
    if (rung >= HALVING_MAX_RUNGS)
        return isnan(value);
    struct heap *better = &halving->rungs[rung].better, *worse = &halving->rungs[rung].worse;
    double loss = isnan(value) ? INFINITY : halving->maximize ? -value : value;
    /* The halves grow alternately. A new loss enters one by passing through the other. */
    if (better->count == worse->count)
        heap_push(better, -heap_exchange(worse, -loss));
    else
        heap_push(worse, -heap_exchange(better, loss));
    return isnan(value) || loss > better->items[0];
}
