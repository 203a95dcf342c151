#include "cli/report/report.h"

#include "cli/command.h"
#include "cli/output.h"

static int report(struct invocation *invocation, struct error *err)
{
    struct berth *client = invocation->client;
    const char *id = invocation->arguments.items[0];
    const char *path = get_text(invocation->flags, "output");
    struct ranking ranking;
    if (!*path)
        return refuse(err, "say where the page goes, as in: %s", command_report.example);
    if (ranking_parse(&ranking, invocation->flags, err) < 0)
        return -1;

    struct results results;
    struct buffer page = {0};
    json_t *subject = NULL, *machine = NULL;
    int result = -1;
    if (results_load(&results, client, id, ranking, err) < 0 ||
        !(subject = client_show(client, id, err)) || !(machine = client_gpus(client, err)))
        goto out;
    put_bool(subject, "simulated", client->home.simulation);
    if (report_write(&page, subject, &results, get(machine, "gpus"), err) == 0)
        result = save_file(path, &page, err);
out:
    buffer_free(&page);
    json_decref(machine);
    json_decref(subject);
    results_free(&results);
    return result;
}

const struct command command_report = {
    .name = "report",
    .usage = "ID -o FILE.html",
    .summary = "Write a page with a sweep's timeline, curves and table",
    .details = "The page is one file, and works offline.",
    .example = "berth report 17 --min loss -o report.html",
    .flags =
        (const struct flag[]){
            {"output", "FILE", "where to write it; - for stdout", 'o'},
            RANKING_FLAGS,
            {NULL},
        },
    .least_arguments = 1,
    .most_arguments = 1,
    .run = report,
};
