/* A batch's jobs as rows of results: which columns there are, and in what order the rows stand. */
#pragma once

#include "client/client.h"

struct ranking {
    const char *metric; /* NULL keeps the order of submission */
    bool maximize, last;
};

struct results {
    json_t *jobs;
    json_t *params;  /* an object whose keys are the parameters that vary */
    json_t *metrics; /* and one of every metric */
    struct ranking ranking;
};

/* Takes the jobs that an id names, in rank order. Free the results even on failure. */
int results_load(struct results *results, struct berth *client, const char *id,
                 struct ranking ranking, struct error *err);
void results_free(struct results *results);

/* Fills `params` and `metrics` from the jobs, for results that were not loaded from a daemon. */
void results_choose_columns(struct results *results);

/* What a row shows of a metric: the best value if it ranks the rows, else the last; or NULL. */
const json_t *results_value(const struct results *results, const json_t *job, const char *metric);
