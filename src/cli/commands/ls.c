
#include "base/clock.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"

static int add_row(json_t *view, void *table, struct error *err)
{
    (void)err;
    table_cell(table, get_text(view, "id"));
    if (view_is_batch(view))
        table_cell_owned(table, describe_counts(get(view, "counts")));
    else
        table_cell(table, describe_state(view).text);
    table_cell_owned(table, describe_gpus(view));
    table_cell(table, describe_size(get(view, "gpu_mem_peak"), "-").text);
    table_cell(table, describe_time(view).text);
    table_cell(table, get(view, "name") ? get_text(view, "name") : "-");
    table_cell_owned(table, describe_command(get(view, "command")));
    return 0;
}

static int ls(struct invocation *invocation, struct error *err)
{
    struct berth *client = invocation->client;
    const char *id = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
    double since = has_flag(invocation, "all") ? 0 : clock_wall() - RECENT_SECONDS;
    if (has_flag(invocation, "json")) {
        size_t count = 0;
        int result = id ? client_each_job(client, id, print_element, &count, err)
                        : client_every_job(client, since, print_element, &count, err);
        if (result == 0)
            print_array_end(count);
        return result;
    }
    struct table table = {0};
    table_heading(&table,
                  (const char *[]){"ID", "STATE", "GPU", "PEAK", "TIME", "NAME", "COMMAND", NULL});
    int result = id ? client_each_job(client, id, add_row, &table, err)
                    : client_each_submission(client, since, add_row, &table, err);
    if (result == 0 && table.cells.count > table.columns)
        table_print(&table, true);
    else if (result == 0)
        say(since > 0 ? "there are no recent jobs; --all shows older ones" : "there are no jobs");
    strings_free(&table.cells);
    return result;
}

const struct command command_ls = {
    .name = "ls",
    .usage = "[ID] [--all]",
    .summary = "List jobs and batches, or the jobs of one batch",
    .details =
        "It shows what is unfinished, and what finished in the last day. JSON has an object\n"
        "for every job, with batches expanded.",
    .example = "berth ls 17",
    .flags = (const struct flag[]){{"all", NULL, "include older jobs", 'a'}, JSON_FLAG, {NULL}},
    .most_arguments = 1,
    .run = ls,
};
