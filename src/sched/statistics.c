#include "sched/statistics.h"

#include <math.h>
#include <stdlib.h>

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *values, size_t count, double part)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return count ? values[lround(part * (count - 1))] : 0;
}

double median(double *values, size_t count)
{
    double upper = quantile(values, count, 0.5);
    return count ? (values[(count - 1) / 2] + upper) / 2 : 0;
}
