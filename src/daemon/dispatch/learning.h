/*
 * Learns the sizes of auto jobs, and records which trials have finished for --skip-done. All auto
 * batches of one command share a size model, which is read from the history on first use.
 */
#pragma once

#include "daemon/attempts/attempt.h"

/* A zeroed struct is ready for use. */
struct learning {
    struct map by_command, by_batch; /* Both lead to the same shared size models. */
};

struct forecast learning_forecast(struct learning *learning, struct job *job);

/* Reads an auto attempt's ledger, and tells the model what it shows. Other attempts are ignored. */
void learning_observe(struct learning *learning, struct attempt *attempt);

/* Learns from an ended attempt. Finished auto jobs and finished or pruned trials are recorded. */
void learning_conclude(struct learning *learning, struct batch *batch, int64_t number,
                       const struct attempt_summary *summary);

/* Frees the batch's model, unless another batch uses it. */
void learning_close(struct learning *learning, int64_t batch);

/* Returns the indices, in rising order, of the trials that an earlier sweep has finished. */
json_t *learning_finished_trials(const struct home *home, const struct trials *trials,
                                 const char *origin);
