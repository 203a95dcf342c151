/*
 * Reads trials as a spreadsheet saves them. It finds the separator and the header. It refuses a row
 * that may not be a trial, so that no GPU time is spent on it.
 */
#include "sweep/table.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/csv_rows.h"
#include "sweep/description.h"
#include "sweep/number.h"
#include "sweep/param.h"

enum { SAMPLE_ROWS = 32 }; /* The header must be among this many first rows. */

struct table {
    const struct input *input;
    struct csv_rows csv;
    char separator;
    size_t header; /* The index of the header row. */
};

static const char *column_name_fault(const char *name)
{
    return is_number(name) ? "is a number; begin the table with a row of parameter names"
                           : param_name_fault(name);
}

static bool holds_names(const struct csv_rows *csv, size_t row)
{
    for (size_t column = 0; column < csv->rows[row].count; column++) {
        const char *cell = csv_rows_cell(csv, row, column);
        if (*cell && column_name_fault(cell))
            return false;
    }
    return true;
}

/* Skips any title: a lone cell, a # comment, or a narrower block with a blank row below it. */
static size_t find_header(const struct csv_rows *csv)
{
    size_t rows = MIN(csv->count, SAMPLE_ROWS), top = 0;
    while (top + 1 < rows && skip_prefix(csv_rows_cell(csv, top, 0), "# "))
        top++;
    size_t widest = 0, first_wide = top;
    for (size_t i = top; i < rows; i++) {
        const struct row *row = &csv->rows[i];
        bool outdoes = row->filled > widest || (widest == 1 && !holds_names(csv, top));
        if (outdoes && i > top && row->after_blank && holds_names(csv, i) &&
            (row->filled > 1 || first_wide == top))
            return i;
        if (widest < 2 && row->filled >= 2)
            first_wide = i;
        widest = MAX(widest, row->filled);
    }
    return holds_names(csv, top) && !holds_names(csv, first_wide) ? top : first_wide;
}

/* Scores a separator: first by whether it yields a header, then by the rows that match that. */
static size_t rate_separator(const struct input *input, char separator)
{
    struct csv_rows csv = {0};
    size_t score = 0;
    csv_rows_read(&csv, input, input->text, separator, SAMPLE_ROWS, NULL);
    size_t header = csv.count ? find_header(&csv) : 0;
    if (csv.count && csv.rows[header].count > 1) {
        score = holds_names(&csv, header) ? SAMPLE_ROWS : 0;
        for (size_t i = header; i < csv.count; i++)
            score += csv.rows[i].count == csv.rows[header].count;
    }
    csv_rows_free(&csv);
    return score;
}

/* Returns where the table begins, which is after any line that names the separator for Excel. */
static const char *find_separator(struct table *table)
{
    const char *text = table->input->text, *named = skip_prefix(text, "sep=");
    if (named && named[0] && named[1] == '\n') {
        table->separator = named[0];
        return named + 2;
    }
    size_t best = 0;
    table->separator = ',';
    for (const char *separator = ",;\t"; *separator; separator++) {
        size_t score = rate_separator(table->input, *separator);
        if (score > best) {
            best = score;
            table->separator = *separator;
        }
    }
    return text;
}

static const char *column_name(const struct table *table, size_t column)
{
    return csv_rows_cell(&table->csv, table->header, column);
}

#define refuse_row(table, row, err, ...)                                                           \
    input_refuse((table)->input, (table)->csv.rows[row].at, err, __VA_ARGS__)

static int read_names(const struct table *table, json_t *names, struct error *err)
{
    size_t width = table->csv.rows[table->header].count;
    if (width > PARAMS_MAX)
        return refuse_row(table, table->header, err, "%zu columns are past the limit of %d", width,
                          PARAMS_MAX);
    for (size_t column = 0; column < width; column++) {
        const char *name = column_name(table, column), *fault = column_name_fault(name);
        if (!*name)
            continue;
        for (size_t earlier = 0; earlier < column; earlier++)
            if (streq(column_name(table, earlier), name))
                fault = "is in the header twice; rename or remove one";
        if (fault)
            return refuse_row(table, table->header, err, "the column name '%.80s' %s", name, fault);
        json_array_append_new(names, json_text(name));
    }
    return 0;
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

static bool is_numeric_below(const struct csv_rows *csv, size_t row, size_t column)
{
    for (size_t i = row + 1; i < csv->count; i++)
        if (!is_number(csv_rows_cell(csv, i, column)))
            return false;
    return row + 1 < csv->count;
}

/* Detects words above columns of numbers: units, or the true header below a header-like title. */
static bool is_second_header(const struct csv_rows *csv, size_t row)
{
    static const char *const settings[] = {"",    "none", "null", "auto",  "default",
                                           "nan", "inf",  "off",  "false", NULL};
    size_t headings = 0;
    bool has_unit = false;
    for (size_t column = 0; column < csv->rows[row].count; column++) {
        const char *cell = csv_rows_cell(csv, row, column);
        if (is_number(cell))
            return false;
        if (!is_one_of(cell, settings) && is_numeric_below(csv, row, column)) {
            headings++;
            has_unit |= streq(cell, "-") || (strchr("([", *cell) && !is_digit(cell[1]));
        }
    }
    bool set_apart = headings && csv->rows[row].after_blank && !csv->rows[row + 1].after_blank;
    return headings >= 2 || has_unit || set_apart;
}

static bool is_total(const struct csv_rows *csv, size_t row)
{
    static const char *const totals[] = {"total", "totals", "total:", "grand total", NULL};
    return is_one_of(csv_rows_cell(csv, row, 0), totals);
}

/* A header is repeated where files were joined. */
static bool repeats_header(const struct table *table, size_t row)
{
    for (size_t column = 0; column < table->csv.rows[row].count; column++)
        if (!streq(csv_rows_cell(&table->csv, row, column), column_name(table, column)))
            return false;
    return true;
}

/* A spreadsheet that writes 0,5 for a half does not separate its cells with commas. */
static bool has_decimal_comma(const struct table *table, const char *cell)
{
    const char *comma = table->separator == ',' ? NULL : number_scan(cell, &(struct number){0});
    return comma && *comma == ',' && is_digit(comma[1]) && is_number(comma + 1);
}

static int read_row(const struct table *table, size_t row, json_t *values, struct error *err)
{
    const struct csv_rows *csv = &table->csv;
    size_t count = csv->rows[row].count, width = csv->rows[table->header].count;
    for (size_t column = 0; column < MAX(count, width); column++) {
        const char *name = column_name(table, column), *cell = csv_rows_cell(csv, row, column);
        if (!*name && *cell)
            return refuse_row(table, row, err,
                              "'%.40s' is in column %zu, which has no name; name or remove the "
                              "column, or put quotes around a value that holds the separator",
                              cell, column + 1);
        if (*name && column >= count)
            return refuse_row(table, row, err,
                              "the row ends before column %s; give it a value or an empty cell",
                              name);
        if (has_decimal_comma(table, cell))
            return refuse_row(table, row, err,
                              "%s is '%.40s', which could be one number or two; write a number "
                              "with a decimal point, and a list in [brackets]",
                              name, cell);
        if (*name)
            json_array_append_new(values, json_text(*cell ? cell : NULL));
    }
    return 0;
}

static int read_rows(const struct table *table, json_t *values, struct error *err)
{
    const struct csv_rows *csv = &table->csv;
    size_t first = table->header + 1, last = csv->count - 1;
    if (first < last && is_second_header(csv, first))
        return refuse_row(table, first, err,
                          "this looks like a second header; keep one row of names above the "
                          "values, or if this is a trial, move it further down");
    if (first < last && is_total(csv, last))
        return refuse_row(table, last, err,
                          "this looks like a row of totals; remove it, or if it is a trial, "
                          "move it further up");
    for (size_t row = first; row <= last; row++)
        if (!repeats_header(table, row) && read_row(table, row, values, err) < 0)
            return -1;
    if (json_array_size(values) == 0)
        return refuse_row(table, table->header, err,
                          "there are no trials below this header; add a row for each");
    return 0;
}

json_t *table_from_csv(const struct input *input, struct error *err)
{
    struct table table = {input};
    json_t *names = json_array(), *values = json_array(), *axis = NULL;
    const char *start = find_separator(&table);
    if (csv_rows_read(&table.csv, input, start, table.separator, SIZE_MAX, err) < 0)
        goto out;
    if (table.csv.count == 0) {
        refuse(err, "%s is empty; write a row of names, then a row for each trial", input->name);
        goto out;
    }
    table.header = find_header(&table.csv);
    if (read_names(&table, names, err) == 0 && read_rows(&table, values, err) == 0)
        axis = axis_of_values(names, values);
out:
    json_decref(names);
    json_decref(values);
    csv_rows_free(&table.csv);
    return axis;
}
