#include "search/space.h"

#include <math.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "sweep/number.h"

/* A search could not try so many unordered choices, so it uses the order of a longer range. */
enum { MOST_UNORDERED = 12 };

/* Values are rounded when they are written, so one may seem this far beyond its bound or step. */
#define ROUNDING 1e-6

_Static_assert((int)SEARCH_MAX_PARAMS <= (int)TPE_MAX_DIMENSIONS, "every search must fit");

struct space {
    const struct axis *axes, *end;
    struct tpe_dimension dimensions[SEARCH_MAX_PARAMS];
    size_t count;
    struct map choices; /* From the hash of an axis's names and values to their position, plus 1. */
};

static bool is_unordered(const struct axis *axis)
{
    return axis->values || (!axis_is_random(axis) && axis->count <= MOST_UNORDERED);
}

/* Only on a logarithmic scale does the search need the values of the steps, and not their count. */
static bool has_uneven_steps(const struct axis *axis)
{
    return axis->formula.kind == LOGUNIFORM && axis->count;
}

static struct tpe_dimension dimension_of(const struct axis *axis)
{
    const struct formula *formula = &axis->formula;
    if (is_unordered(axis))
        return (struct tpe_dimension){.choices = axis->count};
    if (has_uneven_steps(axis))
        return (struct tpe_dimension){0, formula->span.from, formula->span.to, formula->span.step,
                                      .log = true};
    return axis->count ? (struct tpe_dimension){.high = axis->count - 1, .step = 1}
                       : (struct tpe_dimension){.high = 1};
}

/* All spellings of a number have the same hash. */
static uint64_t hash_choice(const struct axis *axis, const json_t *params)
{
    uint64_t hash = HASH_SEED;
    for (size_t column = 0; column < json_array_size(axis->names); column++) {
        const char *name = axis_name(axis, column);
        char *key = get(params, name) ? value_key(get_text(params, name)) : NULL;
        hash = key ? hash_text(hash_text(hash, name), key) : hash_text(~hash, name);
        free(key);
    }
    return hash;
}

static void index_choices(struct space *space, const struct axis *axis)
{
    for (int64_t position = axis->count; position-- > 0;) {
        json_t *values = json_object();
        axis_put(axis, position, values);
        json_t *params = values_to_params(values);
        map_put(&space->choices, hash_choice(axis, params), (void *)(uintptr_t)(position + 1));
        json_decref(params);
        json_decref(values);
    }
}

struct space *space_create(const struct trials *trials)
{
    struct space *space = xcalloc(1, sizeof *space);
    size_t count;
    space->axes = trials_axes(trials, &count);
    space->end = space->axes + count;
    for (const struct axis *axis = space->axes; axis < space->end; axis++) {
        if (axis_is_searched(axis))
            space->dimensions[space->count++] = dimension_of(axis);
        if (!axis->repeated && is_unordered(axis))
            index_choices(space, axis);
    }
    return space;
}

void space_destroy(struct space *space)
{
    if (space)
        map_free(&space->choices);
    free(space);
}

const struct tpe_dimension *space_dimensions(const struct space *space, size_t *count)
{
    *count = space->count;
    return space->dimensions;
}

json_t *space_values(const struct space *space, const double *point)
{
    json_t *values = json_object();
    for (const struct axis *axis = space->axes; axis < space->end; axis++) {
        if (!axis_is_searched(axis))
            continue;
        double x = *point++;
        if (has_uneven_steps(axis))
            x = (x - axis->formula.span.from) / axis->formula.span.step;
        if (axis->count)
            axis_put(axis, MIN(llround(x), axis->count - 1), values);
        else
            axis_draw(axis, x, values);
    }
    return values;
}

static enum location locate_number(const struct axis *axis, const char *text, double *x)
{
    struct number number;
    const char *end = number_scan(text, &number);
    double fraction = end && !*end ? formula_fraction(&axis->formula, number.value) : NAN;
    if (!(fraction >= -ROUNDING && fraction <= 1 + ROUNDING))
        return OUTSIDE_SPACE;
    *x = fmin(fmax(fraction, 0), 1);
    if (!axis->count)
        return AT_POINT;
    double steps = *x * (axis->count - 1), position = round(steps);
    *x = has_uneven_steps(axis) ? axis->formula.span.from + position * axis->formula.span.step
                                : position;
    return fabs(steps - position) <= ROUNDING ? AT_POINT : NEAR_POINT;
}

static enum location locate(const struct space *space, const struct axis *axis,
                            const json_t *params, double *x)
{
    if (!is_unordered(axis))
        return locate_number(axis, get_text(params, axis_name(axis, 0)), x);
    uintptr_t found = (uintptr_t)map_get(&space->choices, hash_choice(axis, params));
    *x = (double)found - 1;
    return found ? AT_POINT : axis_is_searched(axis) ? OUTSIDE_SPACE : NEAR_POINT;
}

enum location space_locate(const struct space *space, const json_t *params, double *point)
{
    enum location location = AT_POINT;
    size_t shared = 0;
    for (const struct axis *axis = space->axes; axis < space->end; axis++) {
        double x = 0;
        enum location along = axis->repeated ? AT_POINT : locate(space, axis, params, &x);
        location = MIN(location, along);
        if (axis_is_searched(axis))
            *point++ = x;
        for (size_t column = 0; column < json_array_size(axis->names); column++)
            shared += get(params, axis_name(axis, column)) != NULL;
    }
    return shared < json_object_size(params) ? MIN(location, NEAR_POINT) : location;
}
