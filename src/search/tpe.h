/*
 * The tree-structured Parzen estimator, which proposes the next point of a search from the results
 * so far. It sees no clock, file or job: the same seed and the same results give the same point.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TPE_MAX_DIMENSIONS = 100 };

/* A point is an array with one coordinate for each dimension. */
struct tpe_dimension {
    /* If this is not 0, the coordinate is the index of one of so many unordered choices. */
    int64_t choices;

    /* Otherwise it lies between these bounds, both included. */
    double low, high;
    double step; /* Unless this is 0, it is `low` plus a whole number of steps, as `high` is. */
    bool log;    /* The search works on its logarithm. */
};

enum tpe_status {
    TPE_RUNNING, /* The result is still to come. */
    TPE_DONE,
    TPE_PRUNED,
    TPE_FAILED,  /* It failed, or diverged, because of its coordinates. */
    TPE_UNKNOWN, /* Its end says nothing about its coordinates, but it may run again. */
};

struct tpe_result {
    enum tpe_status status;
    double loss;     /* For a trial that is done or pruned. It is finite, and lower is better. */
    double progress; /* For a pruned trial. One that came further ranks before one that did not. */
    bool foreign;    /* Another program gave this result, so the point may be proposed again. */
};

struct tpe;

/* There must be from 1 to TPE_MAX_DIMENSIONS dimensions. */
struct tpe *tpe_create(const struct tpe_dimension *dimensions, size_t count);
void tpe_destroy(struct tpe *tpe);

/* Records a trial, in place of any that had the same key. The point must lie in the space. */
void tpe_tell(struct tpe *tpe, uint64_t key, const double *point, struct tpe_result result);

/*
 * Proposes a point that no trial has had. `seed` is the same throughout a search, and `index` is
 * the number of the proposal, from 0. Returns false only if every point of the space is taken.
 */
bool tpe_ask(struct tpe *tpe, uint64_t seed, uint64_t index, double *point);
