#include "base/clock.h"
#include "cli/command.h"
#include "cli/complete.h"
#include "cli/output.h"
#include "cli/table.h"
#include "client/filter.h"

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
    table_cell(table, describe_wait(get(view, "expected_end")).text);
    table_cell(table, get(view, "name") ? get_text(view, "name") : "-");
    table_cell_owned(table, describe_listed_command(get(view, "command")));
    return 0;
}

static int read_filter(const struct invocation *invocation, struct job_filter *filter,
                       struct error *err)
{
    for (const char *const *kind = (const char *[]){"state", "reason", "name", NULL}; *kind;
         kind++) {
        const json_t *values = get(invocation->flags, *kind);
        for (size_t i = 0; i < json_array_size(values); i++)
            if (job_filter_add(filter, *kind, text_of(json_array_get(values, i)), err) < 0)
                return -1;
    }
    return 0;
}

struct listing {
    struct berth *client;
    const char *id;
    double since;
    struct job_filter filter;
};

static int list_as_json(const struct listing *listing, struct error *err)
{
    size_t count = 0;
    if (client_each_match(listing->client, listing->id, listing->since, &listing->filter,
                          print_element, &count, err) < 0)
        return -1;
    print_array_end(count);
    return 0;
}

static int list_as_table(const struct listing *listing, struct error *err)
{
    const struct job_filter *filter = &listing->filter;
    bool by_job = filter->states || filter->reasons, recent = !listing->id && listing->since > 0;
    struct table table = {0};
    table_heading(&table, (const char *[]){"ID", "STATE", "GPU", "PEAK", "TIME", "LEFT", "NAME",
                                           "COMMAND", NULL});
    int result =
        listing->id || by_job
            ? client_each_match(listing->client, listing->id, listing->since, filter, add_row,
                                &table, err)
            : client_each_named(listing->client, listing->since, filter, add_row, &table, err);
    if (result == 0 && table.cells.count > table.columns)
        table_print(&table, true);
    else if (result == 0)
        say("there are no %sjobs%s%s", recent ? "recent " : "",
            by_job || filter->names ? " that match" : "", recent ? "; --all shows older ones" : "");
    strings_free(&table.cells);
    return result;
}

static int ls(struct invocation *invocation, struct error *err)
{
    if (has_flag(invocation, "complete")) {
        print_completions(invocation->client, get_text(invocation->flags, "complete"));
        return 0;
    }
    struct listing listing = {
        .client = invocation->client,
        .id = invocation->arguments.count ? invocation->arguments.items[0] : NULL,
        .since = has_flag(invocation, "all") ? 0 : clock_wall() - RECENT_SECONDS,
    };
    int result = read_filter(invocation, &listing.filter, err);
    if (result == 0)
        result = (has_flag(invocation, "json") ? list_as_json : list_as_table)(&listing, err);
    job_filter_free(&listing.filter);
    return result;
}

const struct command command_ls = {
    .name = "ls",
    .usage = "[ID] [OPTIONS]",
    .summary = "List jobs and batches, or the jobs of one batch",
    .details =
        "It shows what is unfinished, and what finished in the last day. LEFT is the time until\n"
        "the expected end. With --state, --reason or --json, a batch is listed job by job.",
    .example = "berth ls 17 --reason gpu-memory",
    .flags =
        (const struct flag[]){
            {"all", NULL, "include older jobs", 'a'},
            {"state", "STATE,...", "only jobs in these states, such as running", .repeats = true},
            {"reason", "REASON,...", "only jobs that failed for these reasons", .repeats = true},
            {"name", "NAME,...", "only jobs with these names", .repeats = true},
            JSON_FLAG,
            {NULL},
        },
    .hidden_flag = &(const struct flag){"complete", "WORD"},
    .most_arguments = 1,
    .run = ls,
};
