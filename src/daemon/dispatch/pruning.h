/*
 * Finds the trials that rank badly under --stop-early. Holds the rest of a sweep if its first few
 * trials each fail within 60 seconds, or never report a search's metric.
 */
#pragma once

#include "daemon/jobs/job.h"

/* A zeroed struct is ready for use. */
struct pruning {
    struct map by_batch; /* The rungs of each batch that has --stop-early. */
};

/* Ranks a trial's values, from rung `first` on. Returns whether it should be stopped. */
bool pruning_report(struct pruning *pruning, struct batch *batch, int64_t number,
                    const json_t *rungs, size_t first);
void pruning_close(struct pruning *pruning, int64_t batch);

/* Call it when an attempt of this job has ended. */
void pruning_check_first_trials(struct batch *batch, int64_t ended);
