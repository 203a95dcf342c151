/* A batch's jobs as a table of results. This chooses the columns and ranks the rows. */
#pragma once

#include "client/client.h"

struct ranking {
    const char *metric; /* NULL keeps the order of submission */
    bool maximize, last;
};

struct results {
    json_t *jobs;
    json_t *params;  /* an object whose keys are the parameters that vary */
    json_t *metrics; /* an object whose keys are all the metrics */
    struct ranking ranking;
};

/* Loads the jobs that an id names, in rank order. Free the results even on failure. */
int results_load(struct results *results, struct berth *client, const char *id,
                 struct ranking ranking, struct error *err);
void results_free(struct results *results);

/* Fills `params` and `metrics` from the jobs, for results that were not loaded from a daemon. */
void results_choose_columns(struct results *results);

/*
 * Returns the value that a job's row shows for a metric, or NULL if it has none. That is the best
 * value of the metric that ranks the rows, unless they rank by the last. Other metrics show their
 * last value.
 */
const json_t *results_value(const struct results *results, const json_t *job, const char *metric);

/* What sharing GPUs did for a batch of auto jobs. */
struct sharing_gain {
    bool shared;  /* Some attempt shared its GPU, or may have. */
    double ratio; /* The speed over that with a GPU for each job, or 0 if it was not measured. */
};

struct sharing_gain results_sharing_gain(const struct results *results);
