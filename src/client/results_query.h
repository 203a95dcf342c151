/* What a user asks of the results: which trials, how they are grouped, and what ranks them. */
#pragma once

#include "client/results_rank.h"

/* A query borrows all that it points to. */
struct results_query {
    char *const *ids; /* The list ends with NULL. */
    struct ranking ranking;
    const json_t *mean_over; /* an array of parameters' names, or NULL */
    const json_t *where;     /* an array of NAME=VALUE, or NULL */

    /* With neither a ranking nor `mean_over`, use those that the sweeps were submitted with. */
    bool as_submitted;
};

/* Reads "min", "max", "last", "mean-over" and "where" from the flags of a command. */
int results_query_read(struct results_query *query, char *const *ids, const json_t *flags,
                       struct error *err);

/* Turns options such as "min=loss" into such flags. The caller releases the result. */
json_t *results_flags_of(const char *const *options, struct error *err);

/*
 * Removes from `jobs` those that do not meet the query's conditions. A condition names a key of
 * `params`, or else "state", or else a key of `metrics`. Conditions on one name are alternatives.
 */
int results_filter(const struct results_query *query, json_t *jobs, const json_t *params,
                   const json_t *metrics, struct error *err);
