/* Averages the trials that differ only in some parameters, such as their seed. */
#pragma once

#include "client/results_query.h"

/*
 * Returns an array with a group for each setting of the parameters that the query does not average
 * over, in order of first appearance. A group is {"params", "ids", "count", "metrics", "std",
 * "flaw"}. Only its sound trials are counted and averaged, and any other gives it a flaw. A trial
 * that failed or was cancelled is in no group if a later batch ran it again, to its end.
 *
 * The keys of `params` are all the parameters of the jobs.
 */
json_t *results_group(const struct results_query *query, const json_t *jobs, const json_t *params);

/* Returns a job's parameters without those in the array `dropped`, which may be NULL. */
json_t *params_without(const json_t *job, const json_t *dropped);

/* Counts a group's trials by state or flaw, as in "2 done, 1 diverged". The caller frees it. */
char *describe_group(const struct ranking *ranking, const json_t *group, const json_t *jobs_by_id);
