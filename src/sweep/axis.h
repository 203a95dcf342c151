/* One axis of a sweep: a parameter, or the columns of a file. description.h has its stored form. */
#pragma once

#include "base/json.h"
#include "sweep/formula.h"

/* An axis borrows from the JSON that it was read from. */
struct axis {
    const json_t *names;
    const json_t *values;  /* NULL for a formula. */
    const json_t *weights; /* If not NULL, the rows of `values` are drawn with these weights. */
    struct formula formula;
    int64_t count; /* The number of rows or values. It is 0 for a formula with no such limit. */
    bool repeated; /* --mean-over runs each setting of the other axes with all of its values. */
};

int axis_read(struct axis *axis, const json_t *json, struct error *err);

static inline const char *axis_name(const struct axis *axis, size_t column)
{
    return text_of(json_array_get(axis->names, column));
}

/* Whether each trial draws its value, so that the axis does not enlarge the grid. */
bool axis_is_random(const struct axis *axis);

/* Whether a search has values to choose from along the axis. */
static inline bool axis_is_searched(const struct axis *axis)
{
    return !axis->repeated && axis->count != 1;
}

/* These add to a trial's values (see command.h) those at a position, or those of a draw. */
void axis_put(const struct axis *axis, int64_t position, json_t *values);
void axis_draw(const struct axis *axis, double fraction, json_t *values);
