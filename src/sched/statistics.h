/* Order statistics. Each function sorts its values in place, and returns 0 if there are none. */
#pragma once

#include <stddef.h>

/* Returns the value that is nearest to `part` of the way from the lowest to the highest. */
double quantile(double *values, size_t count, double part);

/* With an even count, this is the mean of the middle two. */
double median(double *values, size_t count);
