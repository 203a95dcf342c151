/* Keeps the best setting so far of a sweep with --optimize or --rank-by, and applies --target. */
#pragma once

#include "daemon/jobs/score.h"

/* Takes note of a setting whose first job is `first`. This may truncate the batch. */
void best_offer(struct batch *batch, int64_t first, const struct score *score);

/* Call it for a job that is retried. If it was of the best setting, the best is sought again. */
void best_withdraw(const struct job *job);

/* Returns whether best_recount() has work to do. */
bool best_is_due(const struct batch *batch);
void best_recount(struct batch *batch, const struct slice *slice);

/*
 * Returns the best setting's "value" and "trials", and its first job's "number" and "params", or
 * else NULL. Earlier releases did not store the last.
 */
json_t *best_read(const struct batch *batch);
bool best_exists(const struct batch *batch);

/* Reads the value of --target. */
int target_parse(const char *text, double *target, struct error *err);
