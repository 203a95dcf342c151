/*
 * One dimension as the model sees it. A number has a position from 0 to 1, on a logarithmic scale
 * if the dimension asks for one. A choice's position is its index.
 */
#pragma once

#include "search/tpe.h"

struct axis {
    struct tpe_dimension dimension;

    /* Two coordinates in one cell count as the same. Each step or choice has a cell of its own. */
    int64_t cells;
    double origin, span; /* Position 0 and the way to position 1, after any logarithm. */
};

struct axis axis_of(struct tpe_dimension dimension);
bool axis_is_real(const struct axis *axis);

double axis_position(const struct axis *axis, double coordinate);

/* Returns the coordinate of the nearest cell. */
double axis_coordinate(const struct axis *axis, double position);

/* Picks any cell with the same chance, even a narrow one. A real may lie anywhere in its cell. */
double axis_any_coordinate(const struct axis *axis, uint64_t seed, uint64_t index);

/* Returns the position that lies `fraction` of the way along the axis, also for choices. */
double axis_along(const struct axis *axis, double fraction);

/* Returns the distance between the positions of neighbouring steps near `position`, or 0. */
double axis_pitch(const struct axis *axis, double position);

int64_t axis_cell(const struct axis *axis, double coordinate);
double axis_cell_coordinate(const struct axis *axis, int64_t cell);
