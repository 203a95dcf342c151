/* A `berth run` is the keeper of its own job. This file pairs each one with that job. */
#pragma once

#include "daemon/attempts/attempt.h"

/* Connects to the `berth run` of a job that is not running. If it has gone, cancels the job. */
void foreground_connect(struct attempts *attempts, const struct batch *batch,
                        const struct keeper_identity *identity);

/* Pairs a keeper with the job that its tag names. */
void foreground_add(struct attempts *attempts, struct keeper_link *keeper);

/* Returns NULL if the keeper is not paired with a job, or no longer is. */
struct batch *foreground_batch(const struct attempts *attempts, const struct keeper_link *keeper);

/* Tells the job's `berth run`, if any, that the job will not run again. `text` may be NULL. */
void foreground_release(struct attempts *attempts, struct job_id id, const char *text);

/* Destroys any keeper that has gone and runs no attempt. A job that waited for it is cancelled. */
void attempts_drop_keeper(struct attempts *attempts, struct keeper_link *keeper);

/*
 * Returns the `berth run` of a batch whose turn has come, or NULL if it cannot start the job now.
 * One that a signal has stopped would leave its lease unused, so it is suspended until it
 * continues.
 */
struct keeper_link *foreground_acquire(struct attempts *attempts, struct batch *batch);
