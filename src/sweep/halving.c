#include "sweep/halving.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "sweep/number.h"

#define MOST_STEPS 1e15

/* A first rung such as 100/27 is typed to a few digits, and must still lead to 100. */
#define ROUNDING 1e-3

/* The losses of the trials that have reached a rung, in rising order. */
struct rung {
    double *losses;
    size_t count;
};

struct halving {
    bool maximize;
    double factor;
    struct rung rungs[HALVING_MAX_RUNGS];
    double **reported; /* The loss of each trial at each rung, which `by_trial` points to. */
    size_t reported_count;
    struct map by_trial;
};

int rungs_parse(const char *text, struct rungs *rungs, struct error *err)
{
    struct number first, factor, last = {MOST_STEPS};
    const char *end = number_scan(text ? text : "3:2", &first);
    end = end && *end == ':' ? number_scan(end + 1, &factor) : NULL;
    if (end && *end == ':')
        end = number_scan(end + 1, &last);
    if (!end || *end || first.value < 1 || factor.value < HALVING_LEAST_FACTOR ||
        last.value < first.value)
        return refuse(err,
                      "--rungs needs FIRST:FACTOR or FIRST:FACTOR:LAST, such as 3:2, not '%.80s'; "
                      "FIRST is from 1 to LAST, and FACTOR is at least 1.1",
                      text);
    size_t count = 0;
    for (double steps = 0; count < HALVING_MAX_RUNGS; count++) {
        /* With a small factor, rounding must not put two rungs at one step. */
        steps = fmax(steps + 1, floor(first.value * pow(factor.value, count) + ROUNDING));
        if (steps > fmin(last.value, MOST_STEPS))
            break;
        rungs->steps[count] = steps;
    }
    rungs->steps[count] = INT64_MAX;
    rungs->factor = factor.value;
    return 0;
}

struct halving *halving_create(bool maximize, double factor)
{
    struct halving *halving = xcalloc(1, sizeof *halving);
    halving->maximize = maximize;
    halving->factor = factor;
    return halving;
}

void halving_destroy(struct halving *halving)
{
    if (!halving)
        return;
    for (size_t i = 0; i < HALVING_MAX_RUNGS; i++)
        free(halving->rungs[i].losses);
    for (size_t i = 0; i < halving->reported_count; i++)
        free(halving->reported[i]);
    free(halving->reported);
    map_free(&halving->by_trial);
    free(halving);
}

static size_t count_better(const struct rung *rung, double loss)
{
    size_t low = 0;
    for (size_t high = rung->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (rung->losses[middle] < loss)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void withdraw(struct rung *rung, double loss)
{
    double *slot = rung->losses + count_better(rung, loss);
    memmove(slot, slot + 1, (rung->losses + --rung->count - slot) * sizeof *slot);
}

/* Returns how many are better. */
static size_t enter(struct rung *rung, double loss)
{
    size_t better = count_better(rung, loss);
    APPEND(rung->losses, rung->count) = loss;
    double *slot = rung->losses + better;
    memmove(slot + 1, slot, (rung->count - 1 - better) * sizeof *slot);
    *slot = loss;
    return better;
}

bool halving_report(struct halving *halving, uint64_t trial, size_t rung, double value)
{
    if (rung >= HALVING_MAX_RUNGS)
        return isnan(value);
    uint64_t key = trial * HALVING_MAX_RUNGS + rung;
    double *loss = map_get(&halving->by_trial, key);
    if (loss) {
        withdraw(&halving->rungs[rung], *loss);
    } else {
        APPEND(halving->reported, halving->reported_count) = loss = xcalloc(1, sizeof *loss);
        map_put(&halving->by_trial, key, loss);
    }
    *loss = isnan(value) ? INFINITY : halving->maximize ? -value : value;
    size_t better = enter(&halving->rungs[rung], *loss);
    return isnan(value) || halving->factor * better >= halving->rungs[rung].count;
}

size_t halving_trials_at(const struct halving *halving, size_t rung)
{
    return rung < HALVING_MAX_RUNGS ? halving->rungs[rung].count : 0;
}
