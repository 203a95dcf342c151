/* The commands that change jobs: cancel, hold, release and rm. */
#include <math.h>

#include "cli/command.h"
#include "cli/output.h"

/* This is a little more than the default grace period. */
#define QUIET_SECONDS 12.0

/* `kind` names the jobs that the command acts on, for the notice about an id that has none. */
static int act(struct invocation *invocation, const char *kind, struct error *err)
{
    const struct strings *ids = &invocation->arguments;
    json_t *answer = client_control(invocation->client, invocation->command->name, ids->items, err);
    if (!answer)
        return -1;
    for (size_t i = 0; kind && i < ids->count; i++)
        if (json_integer_value(json_array_get(get(answer, "changed"), i)) == 0)
            say("%s has no %s job, so nothing changed", ids->items[i], kind);
    json_decref(answer);
    return 0;
}

/* A machine that does not answer can keep a job from ending for minutes. */
static int await_end(struct berth *client, const char *id, struct error *err)
{
    json_t *answer = client_wait(client, id, false, QUIET_SECONDS, err);
    if (answer && !get_bool(answer, "finished") && !get_bool(answer, "halted")) {
        json_t *why = client_why(client, id, NULL);
        if (why)
            say("%s; Ctrl-C stops this wait, but not the cancellation", get_text(why, "why"));
        json_decref(why);
        json_decref(answer);
        answer = client_wait(client, id, false, INFINITY, err);
    }
    int result = answer ? 0 : -1;
    json_decref(answer);
    return result;
}

static int cancel(struct invocation *invocation, struct error *err)
{
    struct strings *ids = &invocation->arguments;
    bool all = has_flag(invocation, "all");
    if (check_ids_or_all(invocation, err) < 0 ||
        (all && client_list_unfinished(invocation->client, ids, err) < 0))
        return -1;
    int result = act(invocation, all ? NULL : "unfinished", err);
    for (size_t i = 0; result == 0 && i < ids->count; i++)
        result = await_end(invocation->client, ids->items[i], err);
    return result;
}

static int hold(struct invocation *invocation, struct error *err)
{
    return act(invocation, "queued", err);
}

static int release(struct invocation *invocation, struct error *err)
{
    return act(invocation, "held", err);
}

static int rm(struct invocation *invocation, struct error *err)
{
    const char *age = json_string_value(get(invocation->flags, "older-than"));
    bool with_folders = has_flag(invocation, "folders");
    if (!age == !invocation->arguments.count)
        return refuse(err, "give either ids or --older-than; the form is: berth rm %s",
                      command_rm.usage);
    if (age)
        return client_remove_older_than(invocation->client, age, with_folders, err) < 0 ? -1 : 0;
    return client_remove(invocation->client, invocation->arguments.items, with_folders, err);
}

const struct command command_cancel = {
    .name = "cancel",
    .usage = "ID... | --all",
    .summary = "End jobs, and wait until their processes have exited",
    .details =
        "SIGTERM goes down the job's tree. After its grace period, whatever remains is killed.",
    .example = "berth cancel 17.3 18",
    .flags = (const struct flag[]){{"all", NULL, "every unfinished job", 'a'}, {NULL}},
    .most_arguments = MANY,
    .run = cancel,
};

const struct command command_hold = {
    .name = "hold",
    .usage = "ID...",
    .summary = "Keep queued jobs from starting",
    .example = "berth hold 17",
    .least_arguments = 1,
    .most_arguments = MANY,
    .run = hold,
};

const struct command command_release = {
    .name = "release",
    .usage = "ID...",
    .summary = "Let held jobs start",
    .example = "berth release 17",
    .least_arguments = 1,
    .most_arguments = MANY,
    .run = release,
};

const struct command command_rm = {
    .name = "rm",
    .usage = "ID... | --older-than TIME",
    .summary = "Forget jobs or batches that are not running, and delete their logs",
    .example = "berth rm --older-than 30d",
    .flags = (const struct flag[]){{"older-than", "TIME",
                                    "remove all jobs that finished longer ago than this"},
                                   {"folders", NULL, "delete their folders and snapshots too"},
                                   {NULL}},
    .most_arguments = MANY,
    .run = rm,
};
