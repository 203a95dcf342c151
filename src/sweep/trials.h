/*
 * A batch's trials, made on demand. The description is small, whatever the number of trials; it is
 * stored with the batch, so a description and an index give the same trial in every release.
 */
#pragma once

#include "base/json.h"

#define TRIALS_MAX INT64_C(100000000)

struct sweep_options {
    int64_t max_trials; /* 0 if not given */
    bool has_seed;
    int64_t sample_seed;
    const char *pass;   /* NULL if not given */
    const json_t *axes; /* ready-made axes that follow those of `params`, or NULL */
};

/*
 * Each returns a description, having read any files; every fault of the input is refused here.
 * `params` and `command` end with NULL. A `path` of "-" is standard input.
 */
json_t *trials_describe_command(char *const *command);
json_t *trials_describe_lines(const char *path, struct error *err);
json_t *trials_describe_sweep(char *const *params, char *const *command,
                              const struct sweep_options *options, struct error *err);

struct trials;

/* Checks the description, which may come from anywhere, and keeps a reference to it. */
struct trials *trials_create(json_t *description, struct error *err);
void trials_destroy(struct trials *trials);

int64_t trials_count(const struct trials *trials);

/* Whether chance has a part in these trials. If so, --sample-seed with `seed` repeats them. */
bool trials_sample_seed(const struct trials *trials, int64_t *seed);

/* In these, `index` counts from 0, and the caller owns the result. */

/*
 * An object of strings, in the order typed; empty unless this is a sweep. It lacks a parameter for
 * which the trial's row of a file has no value.
 */
json_t *trials_params(const struct trials *trials, int64_t index);

/* Adds the trial's arguments. `id` and `folder` stand in for {berth.id} and {berth.dir}. */
void trials_command(const struct trials *trials, int64_t index, const char *id, const char *folder,
                    struct strings *command);

/* The command as typed, before any value goes in: an array. For lines, the first line's. */
json_t *trials_template(const struct trials *trials);

/* The index of the trial at a position, once the indices in `skipped`, which rise, are left out. */
int64_t trials_index_at(const json_t *skipped, int64_t position);
