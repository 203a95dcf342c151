/*
 * The jobs of some batches as a table of results: its rows in rank order, and its columns.
 *
 * A sweep may have millions of trials, so the jobs pass through one at a time. What depends on all
 * of them is summed up as they pass, and only those that the query shows are kept.
 */
#pragma once

#include "client/client.h"
#include "client/results_groups.h"
#include "client/results_sharing.h"
#include "client/results_where.h"
#include "client/variety.h"
#include "model/request.h"

struct results {
    json_t *jobs;       /* These have the query's detail, and a "flaw" when a metric ranks them. */
    json_t *groups;     /* NULL unless the query has parameters to average over */
    json_t *by_id;      /* with groups, the jobs */
    json_t *batches;    /* the views of the jobs' batches, by id */
    json_t *step_names; /* Its keys are the metrics that count those batches' steps. */
    bool uses_dask;     /* Some batch has --dask, so a job's host tells something. */
    struct ranking ranking;
    json_t *mean_over; /* the parameters that the groups average over, or NULL */
    size_t undrawn;    /* how many jobs were left out, as a search has not drawn them */

    /* These cover even the jobs that do not meet the query's conditions. */
    struct variety params;
    json_t *metrics; /* This maps each metric to whether it is more than an alias. */
    unsigned states;

    /* These cover even the rows after the query's `top`. */
    struct variety job_params, group_params;
    struct sharing sharing;
    json_t *remarked; /* the first in rank of the jobs that are done and have a message */

    const struct results_query *query;
    struct conditions conditions;
    struct request submitted; /* with `as_submitted`, the options that gave the ranking */
};

/* The results borrow the query. Free them even on failure. */
int results_load(struct results *results, struct berth *client, const struct results_query *query,
                 struct error *err);
void results_free(struct results *results);

/*
 * These are results_load() for a caller that has the views already. It hands over `batches`, and
 * adds each job once, in order of submission.
 */
void results_begin(struct results *results, const struct results_query *query, json_t *batches);
void results_add(struct results *results, json_t *job);
int results_finish(struct results *results, struct error *err);

/* Returns a new array of the members of a view that results_add() reads, or NULL for all. */
json_t *results_members(const struct results *results);

/* Returns the groups if there are any, and otherwise the jobs. */
static inline json_t *results_rows(const struct results *results)
{
    return results->groups ? results->groups : results->jobs;
}

/* Returns how many of the rows the query shows. */
size_t results_shown(const struct results *results);

static inline const struct variety *results_row_params(const struct results *results)
{
    return results->groups ? &results->group_params : &results->job_params;
}

/* Returns a row's public JSON, which the caller frees. The query must have DETAIL_JSON. */
char *results_row_json(const json_t *row);

/* Returns whether a metric only counts how far a job has come, as "epoch" does. */
bool results_is_counter(const struct results *results, const char *metric);

/* Returns whether a metric only repeats one that has a fuller name, and does not rank the rows. */
bool results_is_alias(const struct results *results, const char *metric);

/* Returns the name of the metric that counts the steps of a job or batch. */
const char *step_name_of(const json_t *view);

/* Says why there are no rows. */
const char *results_why_empty(const struct results *results);

/* Adds a sentence for each thing that a reader of the rows could otherwise miss. */
void results_warnings(const struct results *results, struct strings *warnings);
