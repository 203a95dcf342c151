/* The curves of a job's metrics, which its keeper saves beside its log. */
#pragma once

#include "model/curves.h"

/*
 * Returns {NAME: [[step, value], ...]} for a job as the daemon describes it. A value that is not
 * finite is null. The object is empty if the job has no curves. The caller releases it. The filter
 * is that of curves_read_some().
 */
json_t *client_curves(const json_t *job, curve_filter *wanted, const void *data);

/* Returns the job's "id" and "metric_stats", and its "curves". */
json_t *client_metrics(const json_t *job);
