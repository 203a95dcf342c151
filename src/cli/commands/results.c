#include "cli/command.h"
#include "cli/output.h"
#include "cli/ranking.h"

static int print_rows(const struct results *results, const json_t *flags, struct error *err)
{
    const json_t *lists = get(flags, "columns");
    struct columns columns = lists ? (struct columns){0} : columns_all(results);
    int result = lists ? columns_choose(&columns, results, lists, err) : 0;
    if (result == 0 && get(flags, "json"))
        results_print_json(results);
    else if (result == 0 && get(flags, "csv"))
        results_print_csv(results, &columns);
    else if (result == 0 && lists)
        results_print_chosen(results, &columns);
    else if (result == 0)
        results_print_table(results);
    columns_free(&columns);
    return result;
}

static void print_warnings(const struct results *results)
{
    struct strings warnings = {0};
    results_warnings(results, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        say("%s", warnings.items[i]);
    strings_free(&warnings);
}

static int results(struct invocation *invocation, struct error *err)
{
    struct results_query query;
    bool json = has_flag(invocation, "json"), csv = has_flag(invocation, "csv");
    if (results_query_read(&query, invocation->arguments.items, invocation->flags, err) < 0)
        return -1;
    if (csv && json)
        return refuse(err, "--csv and --json each choose the format; give only one");
    if (json && has_flag(invocation, "columns"))
        return refuse(err, "--json has no columns to choose; use --csv, or drop --columns");

    struct results table;
    query.as_submitted = !json && !csv; /* Programs get the same rows from any kind of sweep. */
    query.detail = json ? DETAIL_JSON : DETAIL_CELLS;
    int result = results_load(&table, invocation->client, &query, err);
    if (result == 0)
        result = print_rows(&table, invocation->flags, err);
    if (result == 0)
        print_warnings(&table);
    if (result == 0 && !json && !csv && !query.where && json_object_size(table.batches) == 1)
        results_print_sharing(&table);
    results_free(&table);
    return result;
}

const struct command command_results = {
    .name = "results",
    .usage = "ID... [--min METRIC | --max METRIC]",
    .summary = "Show the parameters and metrics of sweeps, and rank their trials",
    .details = "Metrics are read from lines of output such as 'loss: 0.5'. The metric that ranks\n"
               "shows each trial's best value, and the others their last. Trials that failed or\n"
               "diverged rank after the sound ones. --mean-over and --where may be repeated.",
    .example = "berth results 17 18 --min loss --mean-over seed --top 5",
    .flags =
        (const struct flag[]){
            QUERY_FLAGS,
            {"columns", "NAME,...", "show these columns", .repeats = true},
            {"top", "N", "show only the first N"},
            {"csv", NULL, "print CSV that is safe to open in a spreadsheet"},
            JSON_FLAG,
            {NULL},
        },
    .least_arguments = 1,
    .most_arguments = MANY,
    .run = results,
};
