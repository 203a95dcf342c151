/* The columns of a table of results: what each is called, and what its cells hold. */
#pragma once

#include "client/results.h"

enum column_kind {
    COLUMN_ID,
    COLUMN_PARAM,
    COLUMN_METRIC,
    COLUMN_STD,
    COLUMN_COUNT,
    COLUMN_STATE,
    COLUMN_REASON,
    COLUMN_GPUS,
    COLUMN_HOST,
    COLUMN_PEAK,
    COLUMN_TIME,
    COLUMN_BATCH,
    COLUMN_NUMBER,
    COLUMN_FLAW,
    COLUMN_IDS,
};

struct column {
    enum column_kind kind;
    const char *source; /* the parameter or metric that it shows, or NULL */
    char *name;         /* No other column has this name, even as CSV escapes it. */
};

/* The columns borrow from the results. A zeroed struct is an empty list. */
struct columns {
    struct column *items;
    size_t count;
};

/* Returns every column, in the order of the CSV. */
struct columns columns_all(const struct results *results);

/* Returns the columns that a table with unlimited room shows. */
struct columns columns_usual(const struct results *results);

/*
 * Adds the columns in an array of lists such as "lr,loss", after the id unless they name it. A
 * name may itself hold commas, so the longest that matches is taken.
 */
int columns_choose(struct columns *chosen, const struct results *results, const json_t *lists,
                   struct error *err);

/* Adds the column of a kind that has no source, unless it is there already. */
void columns_include(struct columns *columns, const struct results *results, enum column_kind kind);
void columns_free(struct columns *columns);

/* Returns the column's heading in a table. */
const char *column_title(const struct column *column);

/* Returns a cell as a table shows it, or with `exact` as CSV has it. The caller frees it. */
char *column_cell(const struct column *column, const struct results *results, const json_t *row,
                  bool exact);
