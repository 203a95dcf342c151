/* What a user asks of the results: which trials, how they are grouped, and what ranks them. */
#pragma once

#include "client/results_rank.h"

/* How much the results keep of each job's view. */
enum detail {
    DETAIL_CELLS,   /* what a table shows */
    DETAIL_HISTORY, /* the cells, and the job's "history" */
    DETAIL_JSON,    /* the cells, and the whole view for results_row_json() */
};

/* A query borrows all that it points to. */
struct results_query {
    char *const *ids; /* The list ends with NULL. */
    struct ranking ranking;
    const json_t *mean_over; /* an array of parameters' names, or NULL */
    const json_t *where;     /* an array of NAME=VALUE, or NULL */
    size_t top;              /* Only so many rows are shown, or all if it is 0. */
    enum detail detail;

    /* With neither a ranking nor `mean_over`, use those that the sweeps were submitted with. */
    bool as_submitted;
};

/* Reads "min", "max", "last", "mean-over", "where" and "top" from the flags of a command. */
int results_query_read(struct results_query *query, char *const *ids, const json_t *flags,
                       struct error *err);

/* Turns options such as "min=loss" into such flags. The caller releases the result. */
json_t *results_flags_of(const char *const *options, struct error *err);
