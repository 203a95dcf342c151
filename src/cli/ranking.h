/* Prints results as a table, CSV or JSON. */
#pragma once

#include "client/results.h"

/* A command lists these among its flags, and ranking_parse() reads them. */
/* clang-format off */
#define RANKING_FLAGS                                                                              \
    {"min", "METRIC", "rank by the lowest value"},                                                 \
    {"max", "METRIC", "rank by the highest value"},                                                \
    {"last", NULL, "rank by each trial's last value, not its best"}
/* clang-format on */
int ranking_parse(struct ranking *ranking, const json_t *flags, struct error *err);

/* Each of these prints the first `limit` rows. */
void results_print_table(const struct results *results, size_t limit);
void results_print_csv(const struct results *results, size_t limit);
void results_print_json(const struct results *results, size_t limit);

/* If the results are those of finished auto jobs, says on standard error what sharing gained. */
void results_print_sharing(const struct results *results);
