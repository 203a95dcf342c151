#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/best.h"
#include "cli/follow.h"
#include "cli/output.h"

struct queue_summary {
    json_t *unfinished; /* This maps each id to whether any of its jobs is queued or running. */
    bool failed;
};

static int add_to_summary(json_t *view, void *data, struct error *err)
{
    (void)err;
    struct queue_summary *summary = data;
    if (view_is_in(view, view_is_batch(view) ? JOB_STATES_UNFINISHED : JOB_STATES_ACTIVE))
        put_bool(summary->unfinished, get_text(view, "id"), view_is_in(view, JOB_STATES_ACTIVE));
    summary->failed |=
        view_is_in(view, JOB_STATES_UNSUCCESSFUL) || !counts_are_clean(get(view, "counts"));
    return 0;
}

/*
 * Waits for each submission, and keeps in `halts` the answers of those that a halted sweep stops.
 * Returns 1 if any job may have run meanwhile, and 0 if none has.
 */
static int wait_for_each(struct berth *client, json_t *unfinished, json_t **halts,
                         struct error *err)
{
    json_t *earlier = *halts, *active;
    const char *id;
    int result = 0;
    *halts = json_object();
    json_object_foreach (unfinished, id, active) {
        json_t *answer = client_wait(client, id, true, INFINITY, err);
        /* A refusal means that the job was removed. */
        if (!answer && !err->refused) {
            result = -1;
            break;
        }
        if (get_bool(answer, "halted"))
            put(*halts, id, json_incref(answer));
        result |= json_is_true(active) && !(get(earlier, id) && get(*halts, id));
        json_decref(answer);
    }
    json_decref(earlier);
    return result;
}

/* Jobs may submit more jobs, so this repeats until nothing is left that could run. */
static int wait_for_all(struct berth *client, struct error *err)
{
    double since = clock_wall() - RECENT_SECONDS;
    struct queue_summary summary = {json_object()};
    json_t *halts = NULL, *answer;
    int result;
    do {
        json_object_clear(summary.unfinished);
        summary.failed = false;
        result = client_each_submission(client, since, add_to_summary, &summary, err);
        if (result == 0)
            result = wait_for_each(client, summary.unfinished, &halts, err);
    } while (result > 0);
    const char *id;
    json_object_foreach (halts, id, answer)
        if (result == 0 && streq(id, get_text(answer, "sweep")))
            say_if_halted(id, answer);
    if (result == 0 && summary.failed)
        say("some jobs failed or were cancelled; 'berth ls' shows which");
    if (result == 0 && (summary.failed || json_object_size(halts) > 0))
        result = EXIT_WORK_FAILED;
    json_decref(halts);
    json_decref(summary.unfinished);
    return result;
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
        if (one >= 0)
            print_best(invocation->client, ids->items[i], stderr);
        code = one ? one : code;
    }
    return code >= 0 && has_flag(invocation, "json") && print_jobs(invocation, err) < 0 ? -1 : code;
}

const struct command command_wait = {
    .name = "wait",
    .usage = "ID... | --all",
    .summary = "Wait for jobs to finish, and exit 1 if any failed or was cancelled",
    .details = "It also exits 1 if the jobs wait for a sweep that berth halted, as its first\n"
               "trials all failed. --all does not wait for held jobs, and its exit code covers\n"
               "all that 'berth ls' shows.",
    .example = "berth wait 17 18 && echo both went well",
    .flags = (const struct flag[]){{"all", NULL, "every job", 'a'}, JSON_FLAG, {NULL}},
    .most_arguments = MANY,
    .run = wait_for,
};
