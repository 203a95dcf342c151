/*
 * The conditions of --where. A condition names a parameter of any of the jobs, or else "state", or
 * else a metric. Conditions on one name are alternatives.
 */
#pragma once

#include "client/results_rank.h"

struct conditions {
    json_t *wanted; /* This maps each name to an object whose keys are those of its values. */
    json_t *params; /* Its keys are those names that are known to be parameters. */
    bool judged;    /* Some job has been judged. */
    bool misjudged; /* A name has proved to be a parameter since then. */
};

/* `where` is an array of NAME=VALUE, or NULL. Any other text is left to conditions_check(). */
void conditions_init(struct conditions *conditions, const json_t *where);
void conditions_free(struct conditions *conditions);

/* Notes that the keys of `params` are parameters. */
void conditions_learn(struct conditions *conditions, const json_t *params);

/* Learns from a job's parameters, and returns whether the job meets the conditions. */
bool conditions_judge(struct conditions *conditions, const struct ranking *ranking,
                      const json_t *job);

/* Refuses a condition that names no key of `params` or `metrics`, and nothing else that jobs have.
 */
int conditions_check(const json_t *where, const json_t *params, const json_t *metrics,
                     struct error *err);
