#include "cli/ranking.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/table.h"

int ranking_parse(struct ranking *ranking, const json_t *flags, struct error *err)
{
    bool maximize = get(flags, "max");
    *ranking = (struct ranking){json_string_value(get(flags, maximize ? "max" : "min")), maximize,
                                get(flags, "last")};
    if (maximize && get(flags, "min"))
        return refuse(err, "--min and --max each rank the trials; give only one");
    if (ranking->last && !ranking->metric)
        return refuse(err, "--last needs a metric to rank by: add --min METRIC or --max METRIC");
    return 0;
}

/* Adds the id, parameters and metrics, which every format has. A NULL job adds their headings. */
static void add_cells(struct strings *row, const struct results *results, const json_t *job,
                      bool exact)
{
    const char *name;
    json_t *unused;
    strings_add(row, job ? get_text(job, "id") : exact ? "id" : "ID");
    json_object_foreach (results->params, name, unused)
        strings_add(row, job ? get_text(get(job, "params"), name) : name);
    json_object_foreach (results->metrics, name, unused) {
        const json_t *value = job ? results_value(results, job, name) : NULL;
        if (exact && json_is_number(value))
            strings_add_owned(row, json_to_text(value));
        else
            strings_add(row, !job ? name : value ? describe_number(value).text : exact ? "" : "-");
    }
}

void results_print_table(const struct results *results, size_t limit)
{
    struct table table = {0};
    for (size_t i = 0; i <= MIN(limit, json_array_size(results->jobs)); i++) {
        const json_t *job = i ? json_array_get(results->jobs, i - 1) : NULL;
        struct strings row = {0};
        add_cells(&row, results, job, false);
        for (size_t cell = 0; cell < row.count; cell++)
            table_cell(&table, row.items[cell]);
        table_cell(&table, job ? describe_state(job).text : "STATE");
        table_cell_owned(&table, job ? describe_gpus(job) : xstrdup("GPU"));
        table_cell(&table, job ? describe_size(get(job, "gpu_mem_peak"), "-").text : "PEAK");
        table_cell(&table, job ? describe_time(job).text : "TIME");
        table_end_row(&table);
        strings_free(&row);
    }
    table_print(&table, false);
}

static bool is_plain_number(const char *text)
{
    char *end;
    return isfinite(strtod(text, &end)) && end > text && !*end && !strpbrk(text, "xX");
}

/* A spreadsheet evaluates a cell that begins like a formula, unless an apostrophe comes first. */
static void print_csv_cell(const char *text, bool first)
{
    char *inert = text_inert(text);
    const char *cell = inert, *start = cell + strspn(cell, " ");
    bool formula = !is_plain_number(cell) && *start && strchr("=+-@", *start);
    bool quoted = strpbrk(cell, ",\";");
    printf("%s%s%s", first ? "" : ",", quoted ? "\"" : "", formula ? "'" : "");
    for (; *cell; cell++) {
        /* A spreadsheet that separates cells with semicolons may start a new cell here. */
        bool splits = *cell == ';' && cell[1] && strchr("=+-@", cell[1]);
        printf(*cell == '"' ? "\"%c" : splits ? "%c'" : "%c", *cell);
    }
    fputs(quoted ? "\"" : "", stdout);
    free(inert);
}

void results_print_csv(const struct results *results, size_t limit)
{
    for (size_t i = 0; i <= MIN(limit, json_array_size(results->jobs)); i++) {
        const json_t *job = i ? json_array_get(results->jobs, i - 1) : NULL;
        struct strings row = {0};
        add_cells(&row, results, job, true);
        strings_add(&row, job ? get_text(job, "state") : "state");
        strings_add(&row, job ? get_text(job, "reason") : "reason");
        strings_add_owned(&row,
                          job ? json_to_text(get(job, "gpu_mem_peak")) : xstrdup("gpu_mem_peak"));
        if (get(job, "ended"))
            strings_add_owned(&row,
                              xasprintf("%.3f", get_real(job, "ended") - get_real(job, "started")));
        else
            strings_add(&row, job ? "" : "seconds");
        for (size_t cell = 0; cell < row.count; cell++)
            print_csv_cell(row.items[cell], cell == 0);
        putchar('\n');
        strings_free(&row);
    }
}

void results_print_json(const struct results *results, size_t limit)
{
    size_t printed = 0;
    while (printed < MIN(limit, json_array_size(results->jobs)))
        print_element(json_array_get(results->jobs, printed), &printed, NULL);
    print_array_end(printed);
}

void results_print_sharing(const struct results *results)
{
    size_t count = json_array_size(results->jobs);
    for (size_t i = 0; i < count; i++) {
        const json_t *job = json_array_get(results->jobs, i);
        if (!streq(get_text(job, "lease"), "auto") || !get(job, "ended"))
            return;
    }
    if (count < 2)
        return;
    struct sharing_gain gain = results_sharing_gain(results);
    if (!gain.shared)
        say("these trials did not share a GPU, so sharing gained nothing");
    else if (gain.ratio > 0)
        say("sharing GPUs was %.2f times as fast as a GPU for each trial, as measured", gain.ratio);
    else
        say("berth could not measure what sharing GPUs gained for these trials");
}
