#include "search/axis.h"

#include <math.h>

#include "sweep/random.h"

/* Reals come back rounded to about six digits, which leaves the middle of a cell in that cell. */
enum { REAL_CELLS = 100001 };

/* Over less than this, a logarithm is a straight line, and would only lose digits. */
#define MIN_LOG_SPAN 1e-9

static double clamp(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

static double scaled(const struct axis *axis, double coordinate)
{
    return axis->dimension.log ? log(coordinate) : coordinate;
}

static double unscaled(const struct axis *axis, double position)
{
    double value = axis->origin + position * axis->span;
    return axis->dimension.log ? exp(value) : value;
}

struct axis axis_of(struct tpe_dimension dimension)
{
    struct axis axis = {dimension, dimension.choices};
    if (dimension.choices)
        return axis;

    double low = dimension.low, high = dimension.high, step = dimension.step;
    axis.cells = REAL_CELLS;
    if (step) {
        /* Steps that a double cannot tell apart are one point. */
        double least = fabs(clamp(0, low, high));
        step = axis.dimension.step = fmax(step, nextafter(least, INFINITY) - least);
        axis.cells = llround((high - low) / step) + 1;
    }

    /* The outer steps get as much room as the others, as far as a logarithm allows. */
    double margin = dimension.log ? fmin(step, low) / 2 : step / 2;
    axis.origin = scaled(&axis, low - margin);
    axis.span = scaled(&axis, high + step / 2) - axis.origin;
    if (dimension.log && axis.span < MIN_LOG_SPAN) {
        axis.dimension.log = false;
        axis.origin = low - step / 2;
        axis.span = high + step / 2 - axis.origin;
    }
    return axis;
}

bool axis_is_real(const struct axis *axis)
{
    return !axis->dimension.choices && !axis->dimension.step;
}

double axis_position(const struct axis *axis, double coordinate)
{
    if (axis->dimension.choices)
        return coordinate;
    return clamp((scaled(axis, coordinate) - axis->origin) / axis->span, 0, 1);
}

static double exact_coordinate(const struct axis *axis, double position)
{
    const struct tpe_dimension *dimension = &axis->dimension;
    if (position <= 0 || position >= 1)
        return position <= 0 ? dimension->low : dimension->high;
    return clamp(unscaled(axis, position), dimension->low, dimension->high);
}

double axis_coordinate(const struct axis *axis, double position)
{
    if (axis->dimension.choices)
        return position;
    return axis_cell_coordinate(axis, axis_cell(axis, exact_coordinate(axis, position)));
}

double axis_any_coordinate(const struct axis *axis, uint64_t seed, uint64_t index)
{
    if (axis_is_real(axis))
        return exact_coordinate(axis, random_fraction(seed, index));
    return axis_cell_coordinate(axis, random_bits(seed, index) % axis->cells);
}

double axis_along(const struct axis *axis, double fraction)
{
    if (!axis->dimension.choices)
        return fraction;
    return axis_cell_coordinate(axis, (int64_t)(fraction * axis->cells));
}

double axis_pitch(const struct axis *axis, double position)
{
    double step = axis->dimension.step;
    return (axis->dimension.log ? log1p(step / unscaled(axis, position)) : step) / axis->span;
}

int64_t axis_cell(const struct axis *axis, double coordinate)
{
    const struct tpe_dimension *dimension = &axis->dimension;
    if (axis_is_real(axis))
        return llround(axis_position(axis, coordinate) * (REAL_CELLS - 1));
    if (!dimension->choices)
        coordinate = (coordinate - dimension->low) / dimension->step;
    int64_t cell = llround(fmax(coordinate, 0));
    return cell < axis->cells ? cell : axis->cells - 1;
}

double axis_cell_coordinate(const struct axis *axis, int64_t cell)
{
    const struct tpe_dimension *dimension = &axis->dimension;
    if (axis_is_real(axis))
        return exact_coordinate(axis, (double)cell / (REAL_CELLS - 1));
    /* A large index may round up to the number of choices itself. */
    if (dimension->choices)
        return fmin(cell, floor(nextafter(axis->cells, 0)));
    if (cell == axis->cells - 1)
        return dimension->high;
    return fmin(dimension->low + cell * dimension->step, dimension->high);
}
