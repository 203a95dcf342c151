/* Keeps the table of sched/durations.h in the store, so that a new daemon orders jobs as well. */
#pragma once

#include "daemon/attempts/attempt.h"

void attempts_load_durations(struct attempts *attempts);

/* Returns the run times that tell how long the batch's jobs take, or NULL if there are none. */
const struct run_times *attempts_run_times(const struct attempts *attempts, struct batch *batch);

/* Adds an ended attempt to those. Call it just before attempts_note_duration(), which saves it. */
void attempts_note_run_time(struct attempt *attempt, enum job_state outcome);

/* Counts an attempt that has ended. Among many quick jobs, only some cause a save. */
void attempts_note_duration(struct attempt *attempt);

/* Writes the table if it has changed since the last save. */
void attempts_save_durations(struct attempts *attempts);
