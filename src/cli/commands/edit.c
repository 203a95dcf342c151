/* The commands that can give work other options: edit, retry and requeue. */
#include "client/edit.h"
#include "cli/command.h"
#include "cli/output.h"

static int change(struct invocation *invocation, struct error *err)
{
    const struct strings *ids = &invocation->arguments;
    const json_t *options = invocation->options;
    json_t *answer =
        client_edit(invocation->client, invocation->command->name, ids->items, options, err);
    if (!answer)
        return -1;
    for (size_t i = 0; i < json_array_size(get(answer, "notices")); i++)
        say("%s", text_of(json_array_get(get(answer, "notices"), i)));
    const char *reason = options_value(options, "reason");
    for (size_t i = 0; invocation->command == &command_retry && i < ids->count; i++) {
        if (json_integer_value(json_array_get(get(answer, "changed"), i)) > 0)
            continue;
        if (reason)
            say("%s has no job that failed with the reason %s, so nothing was queued",
                ids->items[i], reason);
        else
            say("%s has no failed job, so nothing changed", ids->items[i]);
    }
    json_decref(answer);
    return 0;
}

const struct command command_edit = {
    .name = "edit",
    .usage = "ID... OPTIONS",
    .summary = "Change the options of a job, or of the rest of a batch",
    .details = "A change applies to every attempt that has not started. --timeout, --retries and\n"
               "--preemptible also apply to jobs that are running. --gpus and --gpu-mem replace\n"
               "each other, so give both for a share of several GPUs.",
    .example = "berth edit 17 --priority 5 --max-parallel 2",
    .takes = TAKES_CHANGES,
    .least_arguments = 1,
    .most_arguments = MANY,
    .run = change,
};

const struct command command_retry = {
    .name = "retry",
    .usage = "ID... [--failed | --reason REASON] [OPTIONS]",
    .summary = "Queue finished jobs again, with other options if need be",
    .details = "Each keeps its id, its folder and the logs of its earlier attempts. The options\n"
               "are those of 'berth edit', and apply to the jobs that are retried.",
    .example = "berth retry 17 --reason gpu-memory --gpu-mem 16G",
    .flags =
        (const struct flag[]){
            {"failed", NULL, "retry only the jobs that failed", .passed_on = true},
            {"reason", "REASON", "retry only those that failed for this reason", .passed_on = true},
            {NULL}},
    .takes = TAKES_CHANGES,
    .least_arguments = 1,
    .most_arguments = MANY,
    .run = change,
};

const struct command command_requeue = {
    .name = "requeue",
    .usage = "ID... [OPTIONS]",
    .summary = "End running jobs, and put them back in the queue",
    .details =
        "Each gets SIGTERM and its grace period. It keeps its place in the queue, and spends\n"
        "no retry. The options are those of 'berth edit', and apply to the next attempt.",
    .example = "berth requeue 17.3 --start-at 22:00",
    .takes = TAKES_CHANGES,
    .least_arguments = 1,
    .most_arguments = MANY,
    .run = change,
};
