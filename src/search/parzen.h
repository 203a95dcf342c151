/* A density over a space: a mixture of one kernel on each of some trials, and an even prior. */
#pragma once

#include "search/axis.h"

enum { PARZEN_MAX_KERNELS = 256 };

struct parzen {
    const struct axis *axes;
    size_t axis_count;

    /* On a number this is a kernel's deviation. On a choice, its chance of choosing afresh. */
    double widths[TPE_MAX_DIMENSIONS];

    const double *centres[PARZEN_MAX_KERNELS];
    double weights[PARZEN_MAX_KERNELS];
    size_t count;
    double prior_weight; /* This must be positive. */
};

/* The centre must outlive the mixture. */
void parzen_add(struct parzen *parzen, const double *centre, double weight);

/* A number may land beyond its bounds. Taking the bound finds a best point that is on it. */
void parzen_draw(const struct parzen *parzen, uint64_t seed, double *position);

/* Returns the logarithm of the density, up to a term that is the same at every position. */
double parzen_log_density(const struct parzen *parzen, const double *position);
