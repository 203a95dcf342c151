/* Columns of text. A zeroed struct is an empty table; its first row is the heading. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

struct table {
    struct strings cells; /* row by row, already inert */
    size_t columns;       /* known once the first row ends */
};

void table_cell(struct table *table, const char *format, ...) PRINTF(2, 3);
void table_cell_owned(struct table *table, char *text);
void table_end_row(struct table *table);

/* A first row from a list that ends with NULL. */
void table_heading(struct table *table, const char *const *names);

/* Prints and frees it. With `fit`, lines are cut to the width of a terminal. */
void table_print(struct table *table, bool fit);

/* How many columns of a terminal inert text takes. */
size_t text_width(const char *text);

/* Cuts inert text, in place, to at most `width` columns. */
void text_cut(char *text, size_t width);
