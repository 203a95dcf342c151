#include "cli/command.h"
#include "cli/ranking.h"

static int results(struct invocation *invocation, struct error *err)
{
    struct ranking ranking;
    int64_t top = INT32_MAX;
    if (ranking_parse(&ranking, invocation->flags, err) < 0)
        return -1;
    if (has_flag(invocation, "csv") && has_flag(invocation, "json"))
        return refuse(err, "--csv and --json each choose the format; give only one");
    if (flag_integer(invocation, "top", 1, &top, err) < 0)
        return -1;

    struct results table;
    int result =
        results_load(&table, invocation->client, invocation->arguments.items[0], ranking, err);
    if (result == 0 && has_flag(invocation, "json"))
        results_print_json(&table, top);
    else if (result == 0)
        (has_flag(invocation, "csv") ? results_print_csv : results_print_table)(&table, top);
    if (result == 0 && !has_flag(invocation, "json") && !has_flag(invocation, "csv"))
        results_print_sharing(&table);
    results_free(&table);
    return result;
}

const struct command command_results = {
    .name = "results",
    .usage = "ID [--min METRIC | --max METRIC]",
    .summary = "Show a sweep's parameters and metrics, and rank its trials",
    .details = "Metrics are read from lines of output such as 'loss: 0.5'. The metric that ranks\n"
               "shows each trial's best value, and the others their last.",
    .example = "berth results 17 --min loss --top 5",
    .flags =
        (const struct flag[]){
            RANKING_FLAGS,
            {"top", "N", "show only the first N"},
            {"csv", NULL, "print CSV that is safe to open in a spreadsheet"},
            JSON_FLAG,
            {NULL},
        },
    .least_arguments = 1,
    .most_arguments = 1,
    .run = results,
};
