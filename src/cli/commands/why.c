#include "cli/command.h"
#include "cli/output.h"

static int why(struct invocation *invocation, struct error *err)
{
    json_t *answer = client_why(invocation->client, invocation->arguments.items[0], err);
    if (!answer)
        return -1;
    const json_t *start = get(answer, "expected_start");
    if (has_flag(invocation, "json"))
        print_json(answer);
    else if (start)
        print_line("%s; it should start %s", get_text(answer, "why"),
                   describe_forecast(start).text);
    else
        print_line("%s", get_text(answer, "why"));
    json_decref(answer);
    return 0;
}

const struct command command_why = {
    .name = "why",
    .usage = "ID",
    .summary = "Say why a job waits, or why it failed",
    .details =
        "It also says when a queued job should start, if the jobs ahead of it have run before.",
    .example = "berth why 17",
    .flags = (const struct flag[]){JSON_FLAG, {NULL}},
    .least_arguments = 1,
    .most_arguments = 1,
    .run = why,
};
