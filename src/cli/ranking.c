#include "cli/ranking.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/fit.h"
#include "cli/output.h"
#include "cli/table.h"

/* The note under a table names at most this many of the columns that did not fit. */
enum { MOST_NAMED = 6 };

static bool has_flawed_row(const struct results *results)
{
    for (size_t i = 0; i < results_shown(results); i++) {
        const json_t *row = json_array_get(results_rows(results), i);
        if (results->groups ? get(row, "flaw") != NULL
                            : ranking_flaw(&results->ranking, row) != FLAW_NONE)
            return true;
    }
    return false;
}

static enum importance importance_of(const struct column *column, const struct results *results)
{
    const char *ranked = results->ranking.metric;
    switch (column->kind) {
    case COLUMN_ID:
    case COLUMN_COUNT:
        return ALWAYS_SHOWN;
    case COLUMN_STATE:
        return has_flawed_row(results) ? ALWAYS_SHOWN : USEFUL;
    case COLUMN_PARAM:
        return IMPORTANT;
    case COLUMN_METRIC:
    case COLUMN_STD:
        return ranked && streq(column->source, ranked)       ? ALWAYS_SHOWN
               : results_is_counter(results, column->source) ? TRIVIAL
                                                             : MINOR;
    default:
        return TRIVIAL;
    }
}

static void say_what_is_left_out(const struct columns *columns, const struct fitted_column *fitted)
{
    struct buffer names = {0};
    size_t hidden = 0;
    bool shortened = false;
    for (size_t i = 0; i < columns->count; i++) {
        shortened |= fitted[i].shortened;
        if (!fitted[i].shown && hidden++ < MOST_NAMED)
            buffer_printf(&names, "%s%s", hidden > 1 ? ", " : "", column_title(&columns->items[i]));
    }
    if (hidden > MOST_NAMED)
        buffer_printf(&names, " and %zu more", hidden - MOST_NAMED);
    if (hidden)
        say("no room for %s; choose with --columns, or see all with --csv", names.data);
    else if (shortened)
        say("long text is shortened; --csv has it in full");
    buffer_free(&names);
}

static void print_fitted(const struct results *results, const struct columns *columns, bool chosen)
{
    size_t rows = results_shown(results);
    struct fitted_column *fitted = xcalloc(columns->count, sizeof *fitted);
    for (size_t c = 0; c < columns->count; c++) {
        const struct column *column = &columns->items[c];
        fitted[c].importance = chosen ? ALWAYS_SHOWN : importance_of(column, results);
        strings_add_owned(&fitted[c].cells, text_inert(column_title(column)));
        for (size_t i = 0; i < rows; i++) {
            char *cell =
                column_cell(column, results, json_array_get(results_rows(results), i), false);
            strings_add_owned(&fitted[c].cells, text_inert(cell));
            free(cell);
        }
    }
    fit_columns(fitted, columns->count, output_columns());
    struct table table = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t c = 0; c < columns->count; c++)
            if (fitted[c].shown)
                table_cell(&table, fitted[c].cells.items[i]);
        table_end_row(&table);
    }
    table_print(&table, false);
    say_what_is_left_out(columns, fitted);
    for (size_t c = 0; c < columns->count; c++)
        strings_free(&fitted[c].cells);
    free(fitted);
}

void results_print_table(const struct results *results)
{
    struct columns columns = columns_usual(results);
    print_fitted(results, &columns, false);
    columns_free(&columns);
}

void results_print_chosen(const struct results *results, struct columns *columns)
{
    if (has_flawed_row(results))
        columns_include(columns, results, COLUMN_STATE);
    print_fitted(results, columns, true);
}

void results_print_csv(const struct results *results, const struct columns *columns)
{
    for (size_t i = 0; i <= results_shown(results); i++) {
        const json_t *row = i ? json_array_get(results_rows(results), i - 1) : NULL;
        struct strings cells = {0};
        for (size_t c = 0; c < columns->count; c++)
            strings_add_owned(&cells, row ? column_cell(&columns->items[c], results, row, true)
                                          : xstrdup(columns->items[c].name));
        print_csv_row(&cells);
        strings_free(&cells);
    }
}

void results_print_json(const struct results *results)
{
    size_t printed = 0;
    while (printed < results_shown(results))
        print_element_text(results_row_json(json_array_get(results_rows(results), printed)),
                           &printed);
    print_array_end(printed);
}

void results_print_sharing(const struct results *results)
{
    const struct sharing *sharing = &results->sharing;
    if (sharing->jobs < 2 || sharing->ended_auto_jobs < sharing->jobs)
        return;
    double gain = sharing_gain(sharing);
    if (!sharing->shared)
        say("these trials did not share a GPU, so sharing gained nothing");
    else if (gain > 0)
        say("sharing GPUs was %.2f times as fast as a GPU for each trial, as measured", gain);
    else
        say("what sharing GPUs gained for these trials could not be measured");
}
