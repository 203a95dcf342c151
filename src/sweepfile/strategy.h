/* Translates `method`, `metric`, `run_cap` and `early_terminate` into options. */
#pragma once

#include "sweepfile/options.h"

enum method { METHOD_GRID, METHOD_RANDOM, METHOD_BAYES };

struct strategy {
    enum method method;
    char *objective; /* METRIC:min or METRIC:max, or NULL. The caller frees it. */
};

int strategy_read(struct strategy *strategy, const struct node *root, struct error *err);

/* Call this last, as it adds only the options that nothing else has given. */
int strategy_add_options(const struct strategy *strategy, const struct node *root,
                         const json_t *axes, struct options *options, struct error *err);
