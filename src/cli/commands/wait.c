#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/follow.h"
#include "cli/output.h"

struct queue_summary {
    struct strings active;
    bool failed;
};

static int add_to_summary(json_t *view, void *data, struct error *err)
{
    (void)err;
    struct queue_summary *summary = data;
    if (view_is_in(view, JOB_STATES_ACTIVE))
        strings_add(&summary->active, get_text(view, "id"));
    summary->failed |=
        view_is_in(view, JOB_STATES_UNSUCCESSFUL) || !counts_are_clean(get(view, "counts"));
    return 0;
}

/* Jobs may submit more jobs, so this repeats until nothing is queued or running. */
static int wait_for_all(struct berth *client, struct error *err)
{
    double since = clock_wall() - RECENT_SECONDS;
    for (;;) {
        struct queue_summary summary = {0};
        int result = client_each_submission(client, since, add_to_summary, &summary, err);
        size_t active = summary.active.count;
        for (size_t i = 0; result == 0 && i < active; i++) {
            json_t *answer = client_wait(client, summary.active.items[i], true, INFINITY, err);
            /* A refusal means that the job was removed. */
            result = answer || err->refused ? 0 : -1;
            json_decref(answer);
        }
        strings_free(&summary.active);
        if (result == 0 && active == 0 && summary.failed)
            say("some jobs failed or were cancelled; 'berth ls' shows which");
        if (result < 0 || active == 0)
            return result < 0 ? -1 : summary.failed;
    }
}

static int print_jobs(struct invocation *invocation, struct error *err)
{
    size_t count = 0;
    int result = has_flag(invocation, "all")
                     ? client_every_job(invocation->client, clock_wall() - RECENT_SECONDS,
                                        print_element, &count, err)
                     : 0;
    for (size_t i = 0; result == 0 && i < invocation->arguments.count; i++)
        result = client_each_job(invocation->client, invocation->arguments.items[i], print_element,
                                 &count, err);
    print_array_end(count);
    return result;
}

static int wait_for(struct invocation *invocation, struct error *err)
{
    const struct strings *ids = &invocation->arguments;
    if (check_ids_or_all(invocation, err) < 0)
        return -1;
    /* A mistyped id should be reported now, not after hours of waiting for the others. */
    for (size_t i = 1; i < ids->count; i++) {
        json_t *view = client_show(invocation->client, ids->items[i], err);
        if (!view)
            return -1;
        json_decref(view);
    }
    int code = ids->count ? 0 : wait_for_all(invocation->client, err);
    for (size_t i = 0; code >= 0 && i < ids->count; i++) {
        int one = (terminal_columns(STDERR_FILENO) ? follow_progress : wait_quietly)(
            invocation->client, ids->items[i], err);
        code = one ? one : code;
    }
    return code >= 0 && has_flag(invocation, "json") && print_jobs(invocation, err) < 0 ? -1 : code;
}

const struct command command_wait = {
    .name = "wait",
    .usage = "ID... | --all",
    .summary = "Wait for jobs to finish, and exit 1 if any failed or was cancelled",
    .details = "--all does not wait for held jobs. Its exit code covers all that 'berth ls' shows.",
    .example = "berth wait 17 18 && echo both went well",
    .flags = (const struct flag[]){{"all", NULL, "every job", 'a'}, JSON_FLAG, {NULL}},
    .most_arguments = MANY,
    .run = wait_for,
};
