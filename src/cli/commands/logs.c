#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/follow.h"
#include "cli/output.h"

struct log_request {
    struct berth *client;
    const char *id;
    int64_t attempt;
    bool follow;
};

static int print_log(json_t *job, void *data, struct error *err)
{
    const struct log_request *request = data;
    const char *id = get_text(job, "id");
    int64_t attempts = get_int(job, "attempts");
    bool in_batch = strchr(id, '.') && !strchr(request->id, '.');
    if (!in_batch && attempts > 0 && !get(job, "log"))
        return refuse(err, "job %s ran in a terminal, with 'berth run', so it has no log", id);
    if (!in_batch && !request->follow && request->attempt > attempts)
        return refuse(err, "job %s has had %" PRId64 " attempt%s", id, attempts, plural(attempts));
    if (!request->follow && attempts == 0) {
        if (!in_batch)
            say("job %s has not started; -f waits for its output", id);
        return 0;
    }
    if (in_batch)
        print_line("==> %s <==", id);
    fflush(stdout);
    return copy_log(request->client, job, request->attempt, request->follow, STDOUT_FILENO, err);
}

static int logs(struct invocation *invocation, struct error *err)
{
    struct log_request request = {invocation->client, invocation->arguments.items[0], 0,
                                  has_flag(invocation, "follow")};
    if (flag_integer(invocation, "attempt", 1, &request.attempt, err) < 0)
        return -1;
    return client_each_job(request.client, request.id, print_log, &request, err);
}

const struct command command_logs = {
    .name = "logs",
    .usage = "ID [-f]",
    .summary = "Print a job's output, or that of each job of a batch in turn",
    .example = "berth logs -f 17.3",
    .flags =
        (const struct flag[]){
            {"follow", NULL, "keep printing until the job ends", 'f'},
            {"attempt", "N", "print the log of this attempt; the first is 1"},
            {NULL},
        },
    .least_arguments = 1,
    .most_arguments = 1,
    .run = logs,
};
