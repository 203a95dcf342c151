#include "sched/speed_curve.h"

#include <math.h>

#include "base/alloc.h"

/* A difference counts if it is this large, in natural logarithms, and this many standard errors. */
#define LEAST_GAIN 0.03
#define STANDARD_ERRORS 2

/*
 * The best level is the luckiest of several, so a loss against it must be this much beyond doubt.
 */
#define LEAST_LOSS 0.05

/* With an error this small, a level that has not proved better is taken to be no better. */
#define CONCLUSIVE_ERROR 0.02

/* A loss that is probably this large ends a try early. The jobs that follow can overturn that. */
#define LIKELY_LOSS 0.15

/* With an error this small, a level's speed is worth using even while it is still being tried. */
#define USABLE_ERROR 0.1

/*
 * While each job keeps this part of its speed, the level doubles. Below that it rises by a quarter,
 * or by one job. Once each job has lost much of its speed, the GPU has nothing more to give.
 */
#define DOUBLING_SPEED 0.9
#define SMALL_STEP_DIVISOR 4
#define EXHAUSTED_SPEED 0.62

static bool is_gain(struct gain gain)
{
    return gain.value > MAX(LEAST_GAIN, STANDARD_ERRORS * gain.error);
}

static bool is_no_gain(struct gain gain)
{
    return !is_gain(gain) &&
           (gain.error <= CONCLUSIVE_ERROR || gain.value + gain.error < -LIKELY_LOSS ||
            gain.value + STANDARD_ERRORS * gain.error < LEAST_GAIN);
}

static bool is_loss(struct gain gain)
{
    return is_gain((struct gain){-gain.value, gain.error});
}

/* Fills in the levels from just above the last known one up to the fit's level at `i`. */
static void extend(struct speed_curve *curve, const struct speed_fit *fit, size_t i, size_t best)
{
    int from = curve->top, to = fit->levels[i];
    struct gain overall = speed_fit_gain(fit, 0, i), over_best = speed_fit_gain(fit, best, i);
    double speed = fit->levels[0] * exp(overall.value);
    overall.value -= log((double)to / fit->levels[0]);
    for (int level = from + 1; level <= MAX_LEVEL; level++) {
        double part = MIN((double)(level - from) / (to - from), 1);
        curve->speed[level] = curve->speed[from] + part * (speed - curve->speed[from]);
        curve->slows[level] = is_loss(overall);
        curve->loses[level] = i > best && fit->paired[i] &&
                              over_best.value + STANDARD_ERRORS * over_best.error < -LEAST_LOSS;
    }
    curve->known[curve->top = to] = true;
}

static int next_step(const struct speed_curve *curve)
{
    double each = speed_of_one(curve, curve->best);
    int step = each >= DOUBLING_SPEED    ? curve->best
               : each >= EXHAUSTED_SPEED ? MAX(curve->best / SMALL_STEP_DIVISOR, 1)
                                         : 0;
    return MIN(curve->best + step, MAX_LEVEL);
}

/*
 * A brief job may end before it can be compared with itself. If other jobs at a higher level ran at
 * just the same rate, that is unlikely to be chance, and is enough to try the next step.
 */
static int level_to_try(const struct speed_fit *fit, size_t best, size_t undecided)
{
    int from = fit->levels[best], to = fit->levels[undecided];
    double each = speed_fit_gain(fit, best, undecided).value - log((double)to / from);
    int level = MIN(to, 2 * from);
    bool unslowed = !fit->paired[undecided] && fabs(each) < -log(DOUBLING_SPEED);
    return unslowed ? MIN(2 * level, MAX_LEVEL) : level;
}

/* A level that is still undecided stays in use, since only running at it can decide it. */
static void choose_width(struct speed_curve *curve, const struct speed_fit *fit, size_t best)
{
    int undecided = 0, next = 0;
    curve->width = next_step(curve);
    curve->limit = MAX_LEVEL;
    for (size_t i = best + 1; i < fit->count; i++) {
        if (is_no_gain(speed_fit_gain(fit, best, i))) {
            curve->width = MIN(curve->width, (curve->best + fit->levels[i]) / 2);
            curve->limit = curve->width = MAX(curve->width, undecided);
            return;
        }
        undecided = MIN(fit->levels[i], 2 * curve->best);
        next = MAX(next, level_to_try(fit, best, i));
    }
    curve->width = MAX(curve->width, next);
}

void speed_curve_derive(struct speed_curve *curve, const struct speed_fit *fit)
{
    *curve = (struct speed_curve){curve->signal, .best = 1, .width = 1, .limit = MAX_LEVEL};
    if (fit->count == 0)
        return;
    size_t best = 0, known = 0;
    for (size_t i = 1; i < fit->count; i++)
        if (is_gain(speed_fit_gain(fit, best, i)))
            best = i;
    curve->best = fit->levels[best];
    curve->has_baseline = fit->levels[0] == 1;

    extend(curve, fit, 0, best);
    for (size_t i = 1; i < fit->count; i++) {
        struct gain gain = speed_fit_gain(fit, known, i);
        if (i == best || gain.error <= USABLE_ERROR || is_gain(gain) || is_loss(gain))
            extend(curve, fit, known = i, best);
    }
    choose_width(curve, fit, best);
}
