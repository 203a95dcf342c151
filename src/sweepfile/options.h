/* The options of a sweep. Those of the command line beat `berth:`, and both beat W&B's keys. */
#pragma once

#include "model/request.h"
#include "sweepfile/node.h"

struct options {
    json_t *list;   /* "name=value" and "name". Stronger sources come later. */
    json_t *places; /* For each option that the file gave, the place that gave it. */
};

/* Returns the value of --optimize or --rank-by, or NULL. */
const char *options_objective(const json_t *list);

/* Adds an option that `source` gives, unless the sweep has it already. `source` may be NULL. */
void options_offer(struct options *options, const struct node *source, const char *name,
                   const char *value);

/*
 * Adds what the section `berth:` holds, except where the options so far override it. `tables` are
 * as in struct sweep_overrides. `objective` is that of W&B's `metric`, or NULL.
 */
int options_read_section(struct options *options, const struct node *node,
                         const struct request_option *const *tables, const char *objective,
                         struct error *err);
