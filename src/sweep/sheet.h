/* CSV text as rows of cells, through libcsv. What the rows mean is left to the caller. */
#pragma once

#include "base/strings.h"
#include "sweep/input.h"

struct row {
    const char *at;      /* where it begins in the text */
    size_t first, count; /* its cells among the sheet's, the empty ones too */
    size_t filled;       /* how many are not empty: at least one, as blank rows are left out */
    bool after_blank;
};

/* A zeroed struct is an empty sheet. */
struct sheet {
    struct strings cells;
    struct row *rows;
    size_t count;
};

/* Reads from `start` until it has `max_rows`. On failure the sheet has the rows before the fault.
 */
int sheet_read(struct sheet *sheet, const struct input *input, const char *start, char separator,
               size_t max_rows, struct error *err);
void sheet_free(struct sheet *sheet);

/* Past the end of a row, cells are empty. */
static inline const char *sheet_cell(const struct sheet *sheet, size_t row, size_t column)
{
    const struct row *cells = &sheet->rows[row];
    return column < cells->count ? sheet->cells.items[cells->first + column] : "";
}
