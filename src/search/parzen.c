#include "search/parzen.h"

#include <math.h>

#include "sweep/random.h"

void parzen_add(struct parzen *parzen, const double *centre, double weight)
{
    parzen->centres[parzen->count] = centre;
    parzen->weights[parzen->count++] = weight;
}

/* Returns NULL for the prior. */
static const double *pick_centre(const struct parzen *parzen, double fraction)
{
    double total = parzen->prior_weight;
    for (size_t i = 0; i < parzen->count; i++)
        total += parzen->weights[i];
    double left = fraction * total;
    for (size_t i = 0; i < parzen->count; i++)
        if ((left -= parzen->weights[i]) < 0)
            return parzen->centres[i];
    return NULL;
}

void parzen_draw(const struct parzen *parzen, uint64_t seed, double *position)
{
    const double *centre = pick_centre(parzen, random_fraction(seed, 0));
    for (size_t j = 0; j < parzen->axis_count; j++) {
        const struct axis *axis = &parzen->axes[j];
        double a = random_fraction(seed, 2 * j + 1), b = random_fraction(seed, 2 * j + 2);
        if (!centre)
            position[j] = axis_along(axis, a);
        else if (axis->dimension.choices)
            position[j] = b < parzen->widths[j] ? axis_along(axis, a) : centre[j];
        else /* Box and Muller's normal deviate. */
            position[j] = centre[j] + parzen->widths[j] * sqrt(-2 * log1p(-a)) * cos(2 * M_PI * b);
    }
}

double parzen_log_density(const struct parzen *parzen, const double *position)
{
    /* A kernel's logarithm is its peak, less a cost on each axis. */
    double peak = 0, costs[TPE_MAX_DIMENSIONS];
    for (size_t j = 0; j < parzen->axis_count; j++) {
        double width = parzen->widths[j], choices = parzen->axes[j].dimension.choices;
        double height = choices ? (1 - width) * choices + width : 1 / (width * sqrt(2 * M_PI));
        peak += log(height);
        costs[j] = choices ? log(height / width) : 0.5 / (width * width);
    }

    double logs[PARZEN_MAX_KERNELS], highest = 0;
    for (size_t i = 0; i < parzen->count; i++) {
        double cost = 0;
        for (size_t j = 0; j < parzen->axis_count; j++) {
            double gap = position[j] - parzen->centres[i][j];
            cost += costs[j] * (parzen->axes[j].dimension.choices ? gap != 0 : gap * gap);
        }
        logs[i] = peak - cost;
        highest = fmax(highest, logs[i]);
    }

    double sum = parzen->prior_weight * exp(-highest);
    for (size_t i = 0; i < parzen->count; i++)
        sum += parzen->weights[i] * exp(logs[i] - highest);
    return highest + log(sum);
}
