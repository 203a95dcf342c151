/*
 * This differs from the usual estimator in three ways, each of which helps a short search. Only a
 * handful of trials are good. Their kernels lean towards their mean, and take their widths from
 * their spread. And since that alone would settle on the first valley, a search that has stopped
 * improving spends some proposals on a broader model.
 *
 * The constants were tuned on the tuning problems of bench/search_problems.py.
 */
#include "search/densities.h"

#include <math.h>

#include "base/alloc.h"

/* No trial is good until MIN_RANKED have a result. The model looks at the best MAX_RANKED. */
enum { MIN_RANKED = 3, MAX_RANKED = 64 };

struct scope {
    size_t good_trials;
    double lean;  /* The part of the way that each good kernel moves towards the mean. */
    double width; /* A factor on every kernel's width. */
    double prior; /* The good prior's weight, where the best trial has 1. */
};

static const struct scope focused = {5, 0.6, 1, 0.02};
static const struct scope broad = {MAX_GOOD_TRIALS, 0, 1.5, 0.1};

/* The share of broad proposals rises to this over so many trials without a better result. */
#define BROAD_SHARE 0.6
#define STALL_TRIALS 50.0

/* On a number, a kernel's width is the good trials' spread, times a factor that falls with time. */
#define NARROWING_TRIALS 28.0
#define NARROWING_DELAY 5
#define MIN_NARROWING 0.3
#define MAX_WIDTH 0.4

/* A few trials can agree by chance, so an axis borrows variance from the rest, and has a floor. */
#define POOLED_VARIANCE 0.2
#define MIN_SPREAD 0.095
#define UNIFORM_VARIANCE (1.0 / 12)

/* A kernel must reach the neighbouring steps. */
#define MIN_STEPS 0.6

/* A choice is made afresh with a chance of FRESH_CHOICES divided by the number of axes. */
#define FRESH_CHOICES 0.9
#define MAX_FRESH 0.5

/* A bad trial speaks only for its own surroundings, so its kernel is narrower. */
#define BAD_WIDTH 0.6
#define BAD_FRESH 0.1

/* Weights in the bad density, where an ordinary trial and the prior each have 1. */
#define GOOD_WEIGHT 0.4
#define RUNNING_WEIGHT 0.5
#define FAILED_WEIGHT 1.5

static const struct scope *pick_scope(const struct search_trial *best,
                                      struct search_trial *const *newest, size_t count,
                                      double chance)
{
    size_t since = 0;
    while (since < count && newest[since] != best)
        since++;
    return chance < BROAD_SHARE * fmin(since / STALL_TRIALS, 1) ? &broad : &focused;
}

static size_t count_good(struct search_trial *const *best, size_t ranked, size_t most)
{
    if (ranked < MIN_RANKED)
        return 0;
    size_t count = MIN(most, ranked * 3 / 5);
    /* A trial that ties with the worst third is on a plateau, which has nothing to follow. */
    while (count && !trial_compare(best[count - 1], best[ranked * 2 / 3]))
        count--;
    return count;
}

/* Finds the weighted mean and variance of the good trials on one axis. */
static void measure(const struct parzen *good, size_t j, double *mean, double *variance)
{
    double total = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < good->count; i++) {
        total += good->weights[i];
        sum += good->weights[i] * good->centres[i][j];
        squares += good->weights[i] * good->centres[i][j] * good->centres[i][j];
    }
    *mean = good->count ? sum / total : 0.5;
    *variance = good->count > 1 ? fmax(squares / total - *mean * *mean, 0) : UNIFORM_VARIANCE;
}

static void shape_kernels(struct densities *densities, const struct scope *scope, size_t trials)
{
    struct parzen *good = &densities->good, *bad = &densities->bad;
    double means[TPE_MAX_DIMENSIONS], variances[TPE_MAX_DIMENSIONS], pooled = 0;
    size_t numbers = 0;
    for (size_t j = 0; j < good->axis_count; j++)
        if (!good->axes[j].dimension.choices) {
            measure(good, j, &means[j], &variances[j]);
            pooled += variances[j];
            numbers++;
        }

    double narrowing = fmax(NARROWING_TRIALS / (trials + NARROWING_DELAY), MIN_NARROWING);
    for (size_t j = 0; j < good->axis_count; j++) {
        const struct axis *axis = &good->axes[j];
        bool choice = axis->dimension.choices;
        for (size_t i = 0; i < good->count; i++) {
            double centre = good->centres[i][j];
            densities->good_centres[i][j] =
                choice ? centre : centre + scope->lean * (means[j] - centre);
        }
        if (choice) {
            good->widths[j] = fmin(scope->width * FRESH_CHOICES / good->axis_count, MAX_FRESH);
            bad->widths[j] = scope->width * BAD_FRESH;
            continue;
        }
        double variance = variances[j] + POOLED_VARIANCE * (pooled / numbers - variances[j]);
        double spread = hypot(sqrt(variance), MIN_SPREAD * narrowing);
        double width = fmin(scope->width * narrowing * spread, MAX_WIDTH);
        double least = MIN_STEPS * axis_pitch(axis, means[j]);
        good->widths[j] = fmax(width, least);
        bad->widths[j] = fmax(BAD_WIDTH * width, least);
    }
    for (size_t i = 0; i < good->count; i++)
        good->centres[i] = densities->good_centres[i];
}

/* Good and running trials count a little, so that proposals do not pile up on them. */
static double bad_weight(const struct search_trial *trial, const struct search_trial *last_good)
{
    if (trial->result.status == TPE_RUNNING)
        return RUNNING_WEIGHT;
    if (trial->result.status == TPE_FAILED)
        return FAILED_WEIGHT;
    return last_good && trial_compare(trial, last_good) <= 0 ? GOOD_WEIGHT : 1;
}

void densities_fit(struct densities *densities, struct history *history, double chance)
{
    struct search_trial *best[MAX_RANKED], *newest[PARZEN_MAX_KERNELS];
    size_t ranked = heap_first(&history->best, best, LENGTH(best));
    size_t count = heap_first(&history->newest, newest, LENGTH(newest));
    const struct scope *scope = ranked ? pick_scope(best[0], newest, count, chance) : &broad;
    size_t good_count = count_good(best, ranked, scope->good_trials);

    struct parzen *good = &densities->good, *bad = &densities->bad;
    *good = (struct parzen){history->axes, history->axis_count, .prior_weight = scope->prior};
    *bad = (struct parzen){history->axes, history->axis_count, .prior_weight = 1};
    /* Only ranks count, so neither the scale of the losses nor an outlier matters. */
    for (size_t i = 0; i < good_count; i++)
        parzen_add(good, best[i]->position, pow(1 - (double)i / good_count, 2));
    for (size_t i = 0; i < count; i++)
        parzen_add(bad, newest[i]->position,
                   bad_weight(newest[i], good_count ? best[good_count - 1] : NULL));
    shape_kernels(densities, scope, count);
}
