/* The estimator's two densities: where the best trials lie, and where the newest were spent. */
#pragma once

#include "search/history.h"
#include "search/parzen.h"

enum { MAX_GOOD_TRIALS = 15 };

struct densities {
    struct parzen good, bad;
    double good_centres[MAX_GOOD_TRIALS][TPE_MAX_DIMENSIONS];
};

/* `chance` is a random fraction, which decides whether this proposal looks further afield. */
void densities_fit(struct densities *densities, struct history *history, double chance);
