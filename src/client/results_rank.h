/* What a row of results is worth, and the order of the rows. A row is a job or a group of jobs. */
#pragma once

#include "base/json.h"

struct ranking {
    const char *metric; /* NULL keeps the order of submission */
    bool maximize, last;
};

/*
 * Why a row's value cannot be trusted. A group takes the greatest flaw among its trials. The names
 * are public.
 */
enum flaw {
    FLAW_NONE,
    FLAW_UNFINISHED,
    FLAW_MISSING, /* It ended well, but never reported the metric. */
    FLAW_CANCELLED,
    FLAW_FAILED,
    FLAW_DIVERGED, /* Its last value of the metric is not finite. */
};

/* FLAW_NONE has the name NULL. */
const char *flaw_name(enum flaw flaw);

/* A pruned or running job is sound. Without a metric to rank by, only the job's state counts. */
enum flaw ranking_flaw(const struct ranking *ranking, const json_t *job);

/*
 * Returns the value that a row shows for a metric. That is NULL if it has none, and a JSON null if
 * it is not finite. A job shows its best value of the metric that ranks, unless the ranking is by
 * the last, and its last value of the others. A group shows its mean.
 */
const json_t *ranking_value(const struct ranking *ranking, const json_t *row, const char *metric);

/* A row ranks before those of a later tier, and in its own tier before those that cost more. */
struct standing {
    enum { TIER_SOUND, TIER_UNFINISHED, TIER_FLAWED, TIER_WITHOUT_VALUE } tier;
    double cost;
};

/* The row must have its "flaw", and the ranking a metric. */
struct standing ranking_standing(const struct ranking *ranking, const json_t *row);

/* Returns whether a row ranks before another, and does not merely tie with it. */
bool ranking_precedes(const struct ranking *ranking, const json_t *row, const json_t *other);

/* Sorts an array of rows in place by their standing. Rows that tie keep their order. */
void ranking_sort(const struct ranking *ranking, json_t *rows);
