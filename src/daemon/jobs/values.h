/*
 * The values of a job's parameters. Most follow from the job's number. The others are stored once
 * they are known:
 *
 *   - A search stores {"values", "point"} under the index of each setting that it has drawn.
 *   - A batch with --after-each stores {"values", "params", "ready"?, "machine"?} under a job's
 *     number, when that job's trial has ended.
 *   - Negative keys are for the best setting: see best.h.
 */
#pragma once

#include "daemon/jobs/batch.h"

/*
 * Does batch_load_detail() for the batches that the functions below read. Without it, they would
 * read a long table in one go. `batch` may be NULL.
 */
bool batch_load_values(struct batch *batch, const struct slice *slice);

/* Returns the next two as "values" and "params". A job that is not drawn lacks the latter. */
json_t *batch_describe_trial(struct batch *batch, int64_t number);

/* Returns the values of struct trial. For a job that is not yet drawn, they are only an example. */
json_t *batch_values(struct batch *batch, int64_t number);

/* Returns the parameters as users see them. A job that is not yet drawn has none. */
json_t *batch_params(struct batch *batch, int64_t number);

void batch_command(struct batch *batch, int64_t number, struct trial trial,
                   struct strings *command);

/* Returns false if a search has yet to choose the job's values, or those of its trial. */
bool batch_is_drawn(struct batch *batch, int64_t number);

/* Returns what is stored under a key, or NULL. */
json_t *batch_stored(const struct batch *batch, int64_t key);

/* In a sweep with a metric to rank by, so many jobs in a row share the setting with one index. */
int64_t batch_repeats(struct batch *batch);
int64_t batch_setting(struct batch *batch, int64_t number);

/* Returns the number of the first job that shares this job's setting. */
int64_t batch_first_of_setting(struct batch *batch, int64_t number);

/* Returns the batch that --after-each names, or NULL if there is none, or it has been removed. */
struct batch *batch_leader(const struct batch *batch);

static inline bool follows_one_trial(const struct batch *batch, const struct batch *leader)
{
    return batch->base.request.after_each.number || leader->record.lone;
}

/* Returns the number in that batch of the trial that a job follows. */
int64_t followed_number(const struct batch *batch, const struct batch *leader, int64_t number);

/* Returns the "values" and "params" that a job inherits from one of the leader's trials. */
json_t *inheritance_from(struct batch *leader, int64_t number);

/*
 * Whether the trial that a job follows is done. Until then the job is not in the queue. Unless
 * `machine` is NULL, its text is replaced by the id of the machine that has the trial's files.
 */
bool follower_is_ready(const struct batch *batch, int64_t number, char **machine);
