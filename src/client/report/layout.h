/*
 * Which parameters and metrics a page shows, and in what order. Its rows list values in that order.
 */
#pragma once

#include "client/results.h"

struct layout {
    const struct results *results;
    struct strings params, metrics;
    struct strings charted;  /* the metrics that get a chart */
    struct strings counters; /* the metrics that may be a chart's axis, other than the step */
    const char *step;        /* the metric that counts the steps, or NULL if no job reports it */
};

/* The layout borrows the results. */
struct layout layout_create(const struct results *results);
void layout_free(struct layout *layout);

/* Returns an object with the layout's members, and the results' "ranking" and "mean_over". */
json_t *layout_describe(const struct layout *layout);

/* These return text with its control characters escaped, as all text on a page is. */
json_t *json_inert(const char *text);
json_t *json_inert_list(const struct strings *texts);
