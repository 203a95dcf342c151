/* Keeps the best setting so far of a sweep with --optimize or --rank-by, and applies --target. */
#pragma once

#include "daemon/jobs/score.h"

/* Takes note of a setting whose first job is `first`. This may truncate the batch. */
void best_offer(struct batch *batch, int64_t first, const struct score *score);

/* Finds the best again, after trials that had a value were retried. */
void best_recount(struct batch *batch);

/* Returns the best setting's "value", "trials" and first job's "number", or else NULL. */
json_t *best_read(const struct batch *batch);
bool best_exists(const struct batch *batch);

/* Reads the value of --target. */
int target_parse(const char *text, double *target, struct error *err);
