/* Decides whether the jobs that a batch names in --after have finished well. */
#pragma once

#include "daemon/jobs/job.h"

enum readiness { DEPENDENCIES_UNMET, DEPENDENCIES_MET, DEPENDENCIES_FAILED };

/* Call it when the batch has changed. Returns whether dependencies_advance() has work to do. */
bool dependencies_review(struct batch *batch);

/* Reads dependencies, and makes the batch ready or fails its waiting jobs if they decide that. */
void dependencies_advance(struct batch *batch, const struct slice *slice);

/* Returns the first dependency of a batch that is not known to be met. It must not be ready. */
const struct dependency *dependency_awaited(const struct batch *batch);

/* Looks for a dependency that has failed, for a message. It gives up on a list of thousands. */
bool dependency_has_failed(struct batch *batch, struct job_id *failed);

/* Judges the trial that a job of --after-each follows, and sets `trial`. Any other job's is met. */
enum readiness trial_readiness(struct batch *batch, int64_t number, struct job_id *trial);

/* Whether a sweep was halted because its trials did not report the metric of --optimize. */
static inline bool halted_for_metric(const struct batch *batch)
{
    return batch->halted && batch->base.request.optimize && batch->counts[JOB_DONE] > 0;
}

/*
 * Returns the halted sweep that keeps a job or batch from finishing, or NULL. That is its own sweep
 * once only held jobs are left, or one that it runs after, directly or through other queued jobs.
 */
const struct batch *halted_blocker(struct jobs *jobs, struct job_id id);
