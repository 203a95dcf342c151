#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "client/logs.h"

struct log_request {
    struct berth *client;
    const char *id;
    struct log_copy copy;
};

static int print_log(json_t *job, void *data, struct error *err)
{
    struct log_request *request = data;
    struct log_copy *copy = &request->copy;
    const char *id = get_text(job, "id");
    int64_t attempts = get_int(job, "attempts");
    bool in_batch = strchr(id, '.') && !strchr(request->id, '.');
    if (!in_batch && check_has_log(job, err) < 0)
        return -1;
    if (!in_batch && !copy->follow && copy->attempt > attempts)
        return refuse(err, "job %s has had %" PRId64 " attempt%s", id, attempts, plural(attempts));
    if (!copy->follow && attempts == 0) {
        if (!in_batch)
            say("job %s has not started; -f waits for its output", id);
        return 0;
    }
    if (in_batch && copy->mid_line)
        putchar('\n');
    if (in_batch)
        print_line("==> %s <==", id);
    fflush(stdout);
    copy->mid_line = false;
    return copy_log(request->client, job, copy, err);
}

static int print_hook_log(struct log_request *request, struct error *err)
{
    if (request->copy.follow || request->copy.attempt)
        return refuse(err, "--on-end prints the latest run as it is; drop -f and --attempt");
    struct job_id id;
    job_id_parse(request->id, &id, NULL);
    struct label batch = job_id_format((struct job_id){id.batch});
    json_t *view = client_show(request->client, batch.text, err);
    int result = !view ? -1
                 : get(view, "on_end_log")
                     ? copy_log_file(get_text(view, "on_end_log"), &request->copy, err)
                 : options_value(get(view, "options"), "on-end")
                     ? refuse(err, "%s has not ended, so its --on-end has not run", batch.text)
                     : refuse(err, "%s was given no --on-end, so it has no such log", batch.text);
    json_decref(view);
    return result;
}

static int logs(struct invocation *invocation, struct error *err)
{
    struct log_request request = {invocation->client,
                                  invocation->arguments.items[0],
                                  {STDOUT_FILENO, .tail.present = has_flag(invocation, "tail"),
                                   .follow = has_flag(invocation, "follow")}};
    if (flag_integer(invocation, "attempt", 1, &request.copy.attempt, err) < 0 ||
        flag_integer(invocation, "tail", 0, &request.copy.tail.value, err) < 0)
        return -1;
    if (has_flag(invocation, "on-end"))
        return print_hook_log(&request, err);
    return client_each_job(request.client, request.id, print_log, &request, err);
}

const struct command command_logs = {
    .name = "logs",
    .usage = "ID [-f] [--tail N]",
    .summary = "Print a job's output, or that of each job of a batch in turn",
    .example = "berth logs -f 17.3",
    .flags =
        (const struct flag[]){
            {"follow", NULL, "keep printing until the job ends", 'f'},
            {"tail", "N", "begin N lines before the end; a progress bar is one line", 'n'},
            {"attempt", "N", "print the log of this attempt; the first is 1"},
            {"on-end", NULL, "print the output of the command of --on-end"},
            {NULL},
        },
    .least_arguments = 1,
    .most_arguments = 1,
    .run = logs,
};
