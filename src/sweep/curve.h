/* A metric's value at each step, thinned evenly as it grows. A zeroed struct is an empty curve. */
#pragma once

#include "base/json.h"

#define CURVE_MAX_POINTS 256

struct point {
    double step, value;
};

struct curve {
    struct point *points; /* every 2^halvings-th of those before the latest */
    size_t count;
    int halvings;
    uint64_t seen;
    struct point latest;
};

/* A value at the same step as the latest takes its place. */
void curve_add(struct curve *curve, double step, double value);
void curve_free(struct curve *curve);

/* [[step, value], ...], which always has the first point and the latest. */
json_t *curve_to_json(const struct curve *curve);

/* An integer, if the step is whole. */
json_t *step_to_json(double step);
