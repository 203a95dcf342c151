/* Maps between the values of a sweep's parameters and the points that the search works with. */
#pragma once

#include "search/tpe.h"
#include "sweep/trials.h"

struct space;

/* The space borrows the trials, which must be those of a search. */
struct space *space_create(const struct trials *trials);
void space_destroy(struct space *space);

const struct tpe_dimension *space_dimensions(const struct space *space, size_t *count);

/* Returns the values (see sweep/command.h) of the parameters that the search varies. */
json_t *space_values(const struct space *space, const double *point);

enum location {
    OUTSIDE_SPACE, /* A parameter that the search varies is missing, or has a value out of reach. */
    NEAR_POINT,    /* A value lies between two steps, or another parameter differs. */
    AT_POINT,
};

/* Finds the point that is nearest to the parameters of any sweep's trial. */
enum location space_locate(const struct space *space, const json_t *params, double *point);
