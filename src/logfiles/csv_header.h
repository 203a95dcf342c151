/* What the columns of a CSV file mean, and whether they are those of a log. */
#pragma once

#include "logfiles/csv_row.h"

enum column_role {
    COLUMN_IGNORED,
    COLUMN_METRIC,
    COLUMN_COUNTER, /* Such as `step` or `epoch`. */
    COLUMN_SPLIT,   /* It may say that the row is about `train` or `val`. */
    COLUMN_KEY,     /* It names the metric in the row's `value` column. */
};

struct column {
    char *name;
    enum column_role role;
};

/* A zeroed struct has no columns. */
struct csv_header {
    struct column *columns;
    size_t count;
    size_t named;              /* How many columns have a name. */
    const struct column *step; /* The counter that gives the step, or NULL. */
    char separator;
    bool has_duplicates;
};

/* Returns whether the row can be a header. If so, it fills in `header`, which must be zeroed. */
bool csv_header_read(struct csv_header *header, const struct csv_row *row);
void csv_header_free(struct csv_header *header);

/* Returns whether this text in the column says which series its row belongs to. */
bool is_label(const struct column *column, const char *cell);

/* Tells a log from a table of samples or predictions, by its columns and the name of its file. */
bool csv_header_is_log(const struct csv_header *header, const char *file_name);

/* Returns whether a column of this name has none of its own, and takes that of the row's labels. */
bool is_value_name(const char *name);

/* Returns whether the name ends in .csv or .tsv. */
bool is_csv_name(const char *name);

/* Returns whether this is a name such as "step" or "epoch". */
bool is_counter_name(const char *name);
