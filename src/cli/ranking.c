#include "cli/ranking.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/table.h"

static void add_new_keys(json_t *to, json_t *from)
{
    const char *name;
    json_t *value;
    json_object_foreach (from, name, value)
        if (!json_object_get(to, name))
            put(to, name, json_incref(value));
}

static int add_job(json_t *job, void *data, struct error *err)
{
    (void)err;
    struct results *results = data;
    json_array_append(results->jobs, job);
    add_new_keys(results->metrics, get(job, "metrics"));
    add_new_keys(results->params, get(job, "params"));
    return 0;
}

static void drop_constant_params(struct results *results)
{
    const char *name;
    json_t *first, *varying = json_object();
    json_object_foreach (results->params, name, first)
        for (size_t i = 0; i < json_array_size(results->jobs) && !get(varying, name); i++)
            if (json_array_size(results->jobs) == 1 ||
                !json_equal(get(get(json_array_get(results->jobs, i), "params"), name), first))
                put_bool(varying, name, true);
    json_decref(results->params);
    results->params = varying;
}

const json_t *results_value(const struct results *results, const json_t *job, const char *metric)
{
    const struct ranking *ranking = &results->ranking;
    bool best = ranking->metric && streq(ranking->metric, metric) && !ranking->last;
    return json_object_get(get(get(job, "metric_stats"), metric), !best               ? "last"
                                                                  : ranking->maximize ? "max"
                                                                                      : "min");
}

struct row {
    json_t *job;
    double badness;
    size_t position;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->badness != b->badness)
        return a->badness < b->badness ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* A job with NaN, or with no value, comes last whichever way the ranking runs. */
static void rank(struct results *results)
{
    size_t count = json_array_size(results->jobs);
    struct row *rows = xcalloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        json_t *job = json_array_get(results->jobs, i);
        const json_t *value = results_value(results, job, results->ranking.metric);
        double sign = results->ranking.maximize ? -1 : 1;
        rows[i] = (struct row){
            job, json_is_number(value) ? sign * json_number_value(value) : INFINITY, i};
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    json_t *ranked = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(ranked, rows[i].job);
    json_decref(results->jobs);
    results->jobs = ranked;
    free(rows);
}

static int refuse_metric(const struct results *results, const char *id, struct error *err)
{
    struct buffer names = {0};
    const char *name;
    json_t *value;
    json_object_foreach (results->metrics, name, value)
        buffer_printf(&names, "%s%s", names.length ? ", " : "", name);
    refuse(err, "no job of %s has printed '%s'; the metrics so far are: %s", id,
           results->ranking.metric, names.data);
    buffer_free(&names);
    return -1;
}

int results_load(struct results *results, struct berth *client, const char *id,
                 struct ranking ranking, struct error *err)
{
    *results = (struct results){json_array(), json_object(), json_object(), ranking};
    if (client_each_job(client, id, add_job, results, err) < 0)
        return -1;
    drop_constant_params(results);
    if (!ranking.metric)
        return 0;
    /* With no metric at all, the trials may simply not have got that far. */
    if (json_object_size(results->metrics) > 0 &&
        !json_object_get(results->metrics, ranking.metric))
        return refuse_metric(results, id, err);
    rank(results);
    return 0;
}

void results_free(struct results *results)
{
    json_decref(results->jobs);
    json_decref(results->params);
    json_decref(results->metrics);
}

/* The cells that every form has: the id, then the parameters and metrics. NULL gives their names.
 */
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
            table_cell(&table, "%s", row.items[cell]);
        table_cell(&table, "%s", job ? describe_state(job).text : "STATE");
        table_cell_owned(&table, job ? describe_gpus(job) : xstrdup("GPU"));
        table_cell(&table, "%s", job ? describe_size(get(job, "gpu_mem_peak"), "-").text : "PEAK");
        table_cell(&table, "%s", job ? describe_time(job).text : "TIME");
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

/* A spreadsheet runs a cell that begins as a formula does, unless an apostrophe comes first. */
static void print_csv_cell(const char *text, bool first)
{
    struct buffer inert = {0};
    text_add_inert(&inert, text);
    const char *cell = buffer_text(&inert), *start = cell + strspn(cell, " ");
    bool formula = !is_plain_number(cell) && *start && strchr("=+-@", *start);
    bool quoted = strpbrk(cell, ",\";");
    printf("%s%s%s", first ? "" : ",", quoted ? "\"" : "", formula ? "'" : "");
    for (; *cell; cell++) {
        /* Where the separator is the semicolon, a spreadsheet may begin a new cell after one. */
        bool splits = *cell == ';' && cell[1] && strchr("=+-@", cell[1]);
        printf(*cell == '"' ? "\"%c" : splits ? "%c'" : "%c", *cell);
    }
    fputs(quoted ? "\"" : "", stdout);
    buffer_free(&inert);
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
