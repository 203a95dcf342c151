/* Decides whether the jobs that a batch names in --after have finished well. */
#pragma once

#include "daemon/jobs/job.h"

enum readiness { DEPENDENCIES_UNMET, DEPENDENCIES_MET, DEPENDENCIES_FAILED };

/*
 * Unless all are met, `blocker` is set to the dependency that decides the result. The batch is
 * marked as changed when a dependency that is unmet now finishes.
 */
enum readiness batch_readiness(struct batch *batch, struct job_id *blocker);

/* Does the same for the trial that a job of --after-each follows. Any other job's is met. */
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
