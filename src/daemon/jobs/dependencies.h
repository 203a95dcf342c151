/* Decides whether the jobs that a batch names in --after have finished well. */
#pragma once

#include "daemon/jobs/job.h"

enum readiness { DEPENDENCIES_UNMET, DEPENDENCIES_MET, DEPENDENCIES_FAILED };

/*
 * Unless all are met, `blocker` is set to the dependency that decides the result. The batch is
 * marked as changed when a dependency that is unmet now finishes.
 */
enum readiness batch_readiness(struct batch *batch, struct job_id *blocker);
