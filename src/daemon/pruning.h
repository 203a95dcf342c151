/* Cutting a sweep's losses: trials that fall behind, and sweeps that are broken from the start. */
#pragma once

#include "daemon/run.h"

/* Takes the values that a run has reached at the rungs of --stop-early, and may stop it. */
void pruning_report(struct daemon *daemon, struct run *run, const json_t *rungs);

/* Reads back what the batch's earlier trials reached. */
void pruning_recall(struct daemon *daemon, struct batch *batch);

/* After a job has ended: holds the rest of a sweep whose first trials all failed at once. */
void pruning_check_first_trials(struct daemon *daemon, const struct job *job);
