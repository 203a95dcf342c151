#include "sched/speed_fit.h"

#include <math.h>

#include "base/alloc.h"

/* Until they prove alike, trials are assumed to differ by this much, in natural logarithms. */
#define PRIOR_SPREAD 0.7

/* Lists the levels, and fills `index` with the position of each among them. */
static void list_levels(struct speed_fit *fit, const struct speed_record *const *records,
                        size_t count, size_t index[MAX_LEVEL + 1])
{
    bool present[MAX_LEVEL + 1] = {0};
    for (size_t r = 0; r < count; r++)
        for (size_t i = 0; i < records[r]->count; i++)
            present[records[r]->rates[i].level] = true;
    for (int level = 1; level <= MAX_LEVEL; level++)
        if (present[level])
            fit->levels[index[level] = fit->count++] = level;
}

/* Returns the variance among records at the same level. The prior counts as one more of them. */
static double spread_between(const struct speed_record *const *records, size_t count)
{
    double means[MAX_LEVEL + 1] = {0}, counts[MAX_LEVEL + 1] = {0};
    double squares = PRIOR_SPREAD * PRIOR_SPREAD, freedom = 1;
    for (size_t r = 0; r < count; r++)
        for (size_t i = 0; i < records[r]->count; i++) {
            const struct level_rate *rate = &records[r]->rates[i];
            double deviation = rate->log_rate - means[rate->level];
            freedom += counts[rate->level] > 0;
            means[rate->level] += deviation / ++counts[rate->level];
            squares += deviation * (rate->log_rate - means[rate->level]);
        }
    return squares / freedom;
}

/* Gauss-Jordan elimination in place. The matrix is positive definite, so it needs no pivoting. */
static void invert(double matrix[MAX_LEVEL][MAX_LEVEL], size_t size)
{
    for (size_t pivot = 0; pivot < size; pivot++) {
        double scale = 1 / matrix[pivot][pivot];
        matrix[pivot][pivot] = 1;
        for (size_t column = 0; column < size; column++)
            matrix[pivot][column] *= scale;
        for (size_t row = 0; row < size; row++) {
            double factor = matrix[row][pivot];
            if (row == pivot)
                continue;
            matrix[row][pivot] = 0;
            for (size_t column = 0; column < size; column++)
                matrix[row][column] -= factor * matrix[pivot][column];
        }
    }
}

/* Records may disagree by more than their variances allow. Returns that factor, or else 1. */
static double overdispersion(const struct speed_fit *fit, const struct speed_record *const *records,
                             size_t count, const size_t *index)
{
    double squares = 0, freedom = 1.0 - fit->count;
    for (size_t r = 0; r < count; r++) {
        double weights = 0, sum = 0;
        for (size_t i = 0; i < records[r]->count; i++) {
            const struct level_rate *rate = &records[r]->rates[i];
            double residual = rate->log_rate - fit->log_rates[index[rate->level]];
            weights += 1 / rate->variance;
            sum += residual / rate->variance;
            squares += residual * residual / rate->variance;
            freedom += i > 0;
        }
        squares -= weights > 0 ? sum * sum / weights : 0;
    }
    return MAX(squares / MAX(freedom, 1), 1);
}

void speed_fit_compute(struct speed_fit *fit, const struct speed_record *const *records,
                       size_t count)
{
    size_t index[MAX_LEVEL + 1];
    double sums[MAX_LEVEL] = {0}, spread = spread_between(records, count);
    *fit = (struct speed_fit){0};
    list_levels(fit, records, count, index);

    /* A record's precision matrix is diag(w) - w w' / (sum(w) + 1 / spread), for weights w. */
    for (size_t r = 0; r < count; r++) {
        const struct level_rate *rates = records[r]->rates, *end = rates + records[r]->count;
        double total = 1 / spread;
        for (const struct level_rate *a = rates; a < end; a++) {
            total += 1 / a->variance;
            fit->paired[index[a->level]] |= records[r]->count > 1;
        }
        for (const struct level_rate *a = rates; a < end; a++)
            for (const struct level_rate *b = rates; b < end; b++) {
                double precision = ((a == b) - 1 / b->variance / total) / a->variance;
                fit->covariance[index[a->level]][index[b->level]] += precision;
                sums[index[a->level]] += precision * b->log_rate;
            }
    }
    invert(fit->covariance, fit->count);
    for (size_t a = 0; a < fit->count; a++)
        for (size_t b = 0; b < fit->count; b++)
            fit->log_rates[a] += fit->covariance[a][b] * sums[b];
    fit->dispersion = overdispersion(fit, records, count, index);
}

struct gain speed_fit_gain(const struct speed_fit *fit, size_t from, size_t to)
{
    double variance =
        fit->covariance[from][from] + fit->covariance[to][to] - 2 * fit->covariance[from][to];
    return (struct gain){fit->log_rates[to] - fit->log_rates[from],
                         sqrt(MAX(variance, 0) * fit->dispersion)};
}
