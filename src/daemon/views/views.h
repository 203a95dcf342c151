/* The JSON that users are shown of jobs, batches and GPUs. Its members are public. */
#pragma once

#include "daemon/attempts/attempt.h"

/* Returns the one state that stands for a batch with these counts. */
enum job_state overall_state(const int64_t counts[JOB_STATE_COUNT]);

json_t *view_counts(const int64_t counts[JOB_STATE_COUNT]);
json_t *view_job(const struct attempts *attempts, struct batch *batch, int64_t number);

/* Returns the best setting so far of a sweep that has a metric to rank by, or NULL. */
json_t *view_best(struct batch *batch);
json_t *view_batch(struct batch *batch);

/* Returns an object with those of a view's members that are named and not null. */
json_t *view_select(const json_t *view, const json_t *names);

/* Returns the members of a job's view that only its running attempt knows. */
json_t *view_figures(const struct attempt *attempt);

/* Adds the GPUs, the driver and the pause to an object. `scope` decides which GPUs are allowed. */
void view_machine(json_t *json, const struct attempts *attempts, const struct scope *scope);
