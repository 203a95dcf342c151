/*
 * Estimates the combined rate at each level from many jobs' records.
 *
 * Trials differ in speed by nature, so each record has an unknown offset of its own. The offsets
 * are taken to vary as much as the records at one level do. Where trials differ, only the levels
 * within one record are in effect compared. Where they prove alike, different records are compared
 * too. This is a random-effects model, solved by generalised least squares.
 */
#pragma once

#include "sched/speed_model.h"

struct speed_fit {
    size_t count;
    int levels[MAX_LEVEL];  /* The levels that any record has, in rising order. */
    bool paired[MAX_LEVEL]; /* Some job has been measured both at this level and at another. */
    double log_rates[MAX_LEVEL];
    double covariance[MAX_LEVEL][MAX_LEVEL];
    double dispersion; /* The covariance is to be multiplied by this. */
};

void speed_fit_compute(struct speed_fit *fit, const struct speed_record *const *records,
                       size_t count);

/* The logarithm of the combined speed at one level over that at another, and its standard error. */
struct gain {
    double value, error;
};

/* `from` and `to` are indices into the fit's levels. */
struct gain speed_fit_gain(const struct speed_fit *fit, size_t from, size_t to);
