/* Prints results as a table, CSV or JSON. */
#pragma once

#include "cli/columns.h"

/* A command lists these among its flags, and results_query_read() reads them. */
/* clang-format off */
#define QUERY_FLAGS                                                                                \
    {"min", "METRIC", "rank by the lowest value"},                                                 \
    {"max", "METRIC", "rank by the highest value"},                                                \
    {"last", NULL, "rank by each trial's last value, not its best"},                               \
    {"mean-over", "PARAM", "average the trials that differ only in this", .repeats = true},        \
    {"where", "NAME=VALUE", "keep only the trials that have this value", .repeats = true}
/* clang-format on */

/*
 * Each of these prints the rows that the query shows. The table fits the terminal, and says on
 * standard error what it left out.
 */
void results_print_table(const struct results *results);
void results_print_json(const struct results *results);
void results_print_csv(const struct results *results, const struct columns *columns);

/* Prints a table that has all of these columns, and the state too if a row has a flaw. */
void results_print_chosen(const struct results *results, struct columns *columns);

/* If the results are those of finished auto jobs, says on standard error what sharing gained. */
void results_print_sharing(const struct results *results);
