/* The jobs of some batches as a table of results: its rows in rank order, and its columns. */
#pragma once

#include "client/client.h"
#include "client/results_groups.h"
#include "model/request.h"

struct results {
    json_t *jobs;    /* When a metric ranks them, each has a "flaw". */
    json_t *params;  /* This maps each parameter to whether it varies, even in jobs filtered out. */
    json_t *metrics; /* This maps each metric to whether it is more than an alias. */
    json_t *groups;  /* NULL unless the query has parameters to average over */
    json_t *by_id;   /* every job that was loaded */
    json_t *batches; /* the views of those jobs' batches, by id */
    struct ranking ranking;
    json_t *mean_over;        /* the parameters that the groups average over, or NULL */
    struct request submitted; /* with `as_submitted`, the options that gave the ranking */
    size_t undrawn;           /* how many jobs were left out, as a search has not drawn them */
};

/* The results borrow the query's metric. Free them even on failure. */
int results_load(struct results *results, struct berth *client, const struct results_query *query,
                 struct error *err);
void results_free(struct results *results);

/*
 * These are results_load() for a caller that has the views already. Between them, it fills `jobs`
 * in order of submission, `by_id` and `batches`.
 */
void results_init(struct results *results);
int results_arrange(struct results *results, const struct results_query *asked, struct error *err);

/* Fills `params` and `metrics` from the jobs, for results that were not loaded from a daemon. */
void results_choose_columns(struct results *results);

/* Returns the groups if there are any, and otherwise the jobs. */
static inline json_t *results_rows(const struct results *results)
{
    return results->groups ? results->groups : results->jobs;
}

/* Returns whether a parameter differs among jobs or groups. All those of a single row do. */
bool param_varies(const json_t *rows, const char *name);

/* Returns whether a metric only counts how far a job has come, as "epoch" does. */
bool results_is_counter(const struct results *results, const char *metric);

/* Returns whether a metric only repeats one that has a fuller name, and does not rank the rows. */
bool results_is_alias(const struct results *results, const char *metric);

/* Returns whether any of the batches has --dask, so that a job's host tells something. */
bool results_use_dask(const struct results *results);

/* Returns the name of the metric that counts the steps of a job or batch. */
const char *step_name_of(const json_t *view);

/* Says why there are no rows. */
const char *results_why_empty(const struct results *results);

/* Adds a sentence for each thing that a reader of the rows could otherwise miss. */
void results_warnings(const struct results *results, struct strings *warnings);

/* What sharing GPUs did for a batch of auto jobs. */
struct sharing_gain {
    bool shared;  /* Some attempt shared its GPU, or may have. */
    double ratio; /* The speed over that with a GPU for each job, or 0 if it was not measured. */
};

struct sharing_gain results_sharing_gain(const struct results *results);
