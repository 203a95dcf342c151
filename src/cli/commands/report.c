#include "client/report/report.h"

#include "cli/command.h"
#include "cli/output.h"
#include "cli/ranking.h"

static int report(struct invocation *invocation, struct error *err)
{
    const char *id = invocation->arguments.items[0];
    const char *path = get_text(invocation->flags, "output");
    struct ranking ranking;
    if (!*path)
        return refuse(err, "say where the page goes, as in: %s", command_report.example);
    if (ranking_parse(&ranking, invocation->flags, err) < 0)
        return -1;

    struct buffer page = {0};
    int result = client_report(invocation->client, id, ranking, &page, err);
    if (result == 0)
        result = save_file(path, &page, err);
    buffer_free(&page);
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
