/*
 * The stored form of a batch. It has "format", and then one of:
 *
 *   {"command": [WORD...]}                                              one job
 *   {"lines": [LINE...]}                                                a shell command each
 *   {"command", "axes": [AXIS...], "pass"?, "max_trials"?, "seed"?}     a sweep
 *
 * The trials of a sweep are the product of its axes. An axis is one of:
 *
 *   {"names": [NAME], "formula": TEXT}
 *   {"names": [NAME...], "values": [VALUE...]}     row after row; null leaves a parameter out
 *
 * In format 2, a batch of lines or a sweep also has "shard": "K/N", and holds only that part.
 *
 * Format 3 allows a shard too, and adds these to a sweep:
 *
 *   "mean_over": [NAME...]    each setting of the other axes runs with all values of these
 *   "search": true            each setting is proposed when it is due, and is stored apart
 *   "weights": [NUMBER...]    in an axis of values, whose rows are then drawn at random
 *   "agent": {...}            the sweep came from a W&B file, and passes values as its agent does
 *
 * With "agent", a word of the command may be a macro such as ${args} (see agent.h), and without
 * "pass" that one follows the command. Each member of "agent" is optional:
 *
 *   "paths": {NAME: [KEY...]}          where a nested parameter is in its dictionaries
 *   "types": {NAME: {TEXT: VALUE}}     the values that literal_guess() would get wrong
 *   "project": TEXT, "entity": TEXT    defaults for WANDB_PROJECT and WANDB_ENTITY
 *
 * Any change to the trial that a description and an index give needs a new format.
 */
#pragma once

#include "base/json.h"

/* A batch has the oldest format that can describe it, so that most releases can read it. */
enum { DESCRIPTION_FORMAT = 1, SHARDED_FORMAT = 2, SEARCH_FORMAT = 3 };

static inline int refuse_damaged(struct error *err, const char *member)
{
    return refuse(err, "the batch's description has a bad \"%s\"; submit the batch again", member);
}

/* Returns whether this is an array of one or more strings. */
static inline bool holds_texts(const json_t *array, bool or_nulls)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        if (!json_is_string(item) && !(or_nulls && json_is_null(item)))
            return false;
    }
    return json_array_size(array) > 0;
}

/* Takes its own references to the arrays. */
static inline json_t *axis_of_values(json_t *names, json_t *values)
{
    return json_pack("{sOsO}", "names", names, "values", values);
}

/* `values` is an array, or the text of a formula. The axis takes its own reference to it. */
static inline json_t *axis_of_param(const char *name, json_t *values)
{
    return json_pack("{s[o]sO}", "names", json_text(name),
                     json_is_string(values) ? "formula" : "values", values);
}
