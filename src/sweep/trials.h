/*
 * Makes a batch's trials on demand from a description, which is small however many trials there
 * are. The description is stored with the batch, so it must give the same trial for an index in
 * every release.
 */
#pragma once

#include "sweep/axis.h"
#include "sweep/command.h"

#define TRIALS_MAX INT64_C(100000000)

enum { DEFAULT_RANDOM_TRIALS = 20, DEFAULT_SEARCH_TRIALS = 50 };
enum { SEARCH_MAX_TRIALS = 100000, SEARCH_MAX_PARAMS = 100 };

struct sweep_options {
    int64_t max_trials; /* It is 0 if not given. */
    bool has_seed;
    int64_t sample_seed;
    const char *pass;       /* It is NULL if not given. */
    const json_t *axes;     /* Ready-made axes that follow those of `params`, or NULL. */
    const char *shard;      /* The text of --shard, or NULL. */
    char *const *mean_over; /* The names that --mean-over gives, or NULL. */
    bool search;
    json_t *agent; /* That member of the description, or NULL. */
};

/*
 * Each of these reads any files and returns a description. All bad input is refused here. `params`
 * and `command` end with NULL. A `path` of "-" is standard input.
 */
json_t *trials_describe_command(char *const *command);
json_t *trials_describe_lines(const char *path, struct error *err);
json_t *trials_describe_sweep(char *const *params, char *const *command,
                              const struct sweep_options *options, struct error *err);

/* Returns the array of axes that NAME=VALUES and @FILE give. */
json_t *trials_describe_axes(char *const *params, struct error *err);

/* Narrows a description of lines to a shard, such as "2/4". trials_create() checks the text. */
void trials_describe_shard(json_t *description, const char *shard);

struct trials;

/* Checks the description, which may come from anywhere, and keeps a reference to it. */
struct trials *trials_create(json_t *description, struct error *err);
void trials_destroy(struct trials *trials);

/* Everything below sees only the shard's trials, if there is a shard. It may have none. */
int64_t trials_count(const struct trials *trials);

/* Returns how many trials in a row share each setting. That is 1 without --mean-over. */
int64_t trials_repeats(const struct trials *trials);

/* Whether a search proposes the settings. If so, the values below are only random examples. */
bool trials_are_searched(const struct trials *trials);

/* Returns how many settings a search can choose from, or INT64_MAX if there are more. */
int64_t trials_search_space(const struct trials *trials);

const struct axis *trials_axes(const struct trials *trials, size_t *count);

/* Returns the text of --pass, or "" if it was not given. */
const char *trials_pass(const struct trials *trials);

/* Returns whether the trials are random. If so, --sample-seed with `seed` repeats them. */
bool trials_sample_seed(const struct trials *trials, int64_t *seed);

/* In these, `index` counts from 0, and the caller owns the result. */

/* Returns the values of struct trial, which are empty unless this is a sweep. */
json_t *trials_values(const struct trials *trials, int64_t index);

/* Returns what values_to_params() makes of them. */
json_t *trials_params(const struct trials *trials, int64_t index);

/* Returns a later index, such that the trials before it share this one's values of an axis. */
int64_t trials_next_change(const struct trials *trials, int64_t index, const struct axis *axis);

/* Adds the trial's arguments. If `trial` has no values, it gets those of the index. */
void trials_command(const struct trials *trials, int64_t index, struct trial trial,
                    struct strings *command);

/* Fills in the placeholders of one piece of text, as in a word of the command. */
char *trials_expand(const struct trials *trials, const char *text, struct trial trial);

/* Fills in what the job needs before its command starts. `trial` must have its values. */
void trials_set_up(const struct trials *trials, struct trial trial, struct job_setup *setup);

/* Returns the description of a batch that has only this trial, with these values. */
json_t *trials_describe_one(const struct trials *trials, int64_t index, const json_t *values);

/* Returns the command as typed, as an array. For a batch of lines, it is the first line's. */
json_t *trials_template(const struct trials *trials);

/* Returns the index of the trial at a position, leaving out `skipped`, which is sorted. */
int64_t trials_index_at(const json_t *skipped, int64_t position);
