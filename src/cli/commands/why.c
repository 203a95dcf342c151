#include "cli/command.h"
#include "cli/output.h"

static int why(struct invocation *invocation, struct error *err)
{
    json_t *answer = client_why(invocation->client, invocation->arguments.items[0], err);
    if (!answer)
        return -1;
    if (has_flag(invocation, "json"))
        print_json(answer);
    else
        print_line("%s", get_text(answer, "why"));
    json_decref(answer);
    return 0;
}

const struct command command_why = {
    .name = "why",
    .usage = "ID",
    .summary = "Say why a job waits, or why it failed",
    .example = "berth why 17",
    .flags = (const struct flag[]){JSON_FLAG, {NULL}},
    .least_arguments = 1,
    .most_arguments = 1,
    .run = why,
};
