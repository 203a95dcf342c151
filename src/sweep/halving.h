/*
 * Asynchronous successive halving. A rung is a point at which trials are compared. A trial
 * continues only if it is in the best part, usually half, of those that have reached that rung so
 * far. No trial ever waits for another.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define HALVING_MAX_RUNGS 48
#define HALVING_LEAST_FACTOR 1.1

/*
 * Rungs count reports of the metric, which works without knowing how the steps are spaced or how
 * many there are. At each, one trial in `factor` goes on.
 */
struct rungs {
    double factor;
    int64_t steps[HALVING_MAX_RUNGS + 1]; /* They rise. After the last rung comes INT64_MAX. */
};

/* Reads FIRST:FACTOR or FIRST:FACTOR:LAST. NULL gives rungs at 3, 6, 12, 24 and so on. */
int rungs_parse(const char *text, struct rungs *rungs, struct error *err);

struct halving;

struct halving *halving_create(bool maximize, double factor);
void halving_destroy(struct halving *halving);

/*
 * Records a trial's value at a rung, in place of any that it had there, and returns whether to stop
 * the trial. A NaN always stops it. The best value so far, or a tie with it, never does.
 */
bool halving_report(struct halving *halving, uint64_t trial, size_t rung, double value);
size_t halving_trials_at(const struct halving *halving, size_t rung);
