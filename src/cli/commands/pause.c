/* The commands pause and resume. */
#include "base/buffer.h"
#include "cli/command.h"
#include "cli/output.h"

static int set_paused(struct invocation *invocation, struct error *err)
{
    bool on = invocation->command == &command_pause;
    struct buffer gpus = {0};
    for (size_t i = 0; i < invocation->arguments.count; i++)
        buffer_printf(&gpus, "%s%s", i ? "," : "", invocation->arguments.items[i]);
    int queue_paused = client_set_paused(invocation->client, on, gpus.data, err);
    buffer_free(&gpus);
    if (!on && queue_paused > 0)
        say("the whole queue is still paused; 'berth resume' with no GPU starts it again");
    return queue_paused < 0 ? -1 : 0;
}

const struct command command_pause = {
    .name = "pause",
    .usage = "[GPU...]",
    .summary = "Stop starting jobs, on all GPUs or on the named ones",
    .details = "Running jobs finish. The pause lasts until 'berth resume', across restarts.",
    .example = "berth pause 2 3",
    .most_arguments = MANY,
    .run = set_paused,
};

const struct command command_resume = {
    .name = "resume",
    .usage = "[GPU...]",
    .summary = "Start jobs again, on all GPUs or on the named ones",
    .details = "It also puts back in service a GPU that reported a hardware fault.",
    .example = "berth resume",
    .most_arguments = MANY,
    .run = set_paused,
};
