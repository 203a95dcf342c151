#include <stdio.h>
#include <unistd.h>

#include "cli/follow.h"
#include "cli/output.h"
#include "cli/submitting.h"

/* The job's output goes to standard error, so that standard output holds only the id. */
static int follow_job(struct berth *client, const char *id, struct error *err)
{
    json_t *answer = client_wait(client, id, false, 0.5, err), *job = NULL;
    int code = -1;
    if (get(answer, "why"))
        say("%s", get_text(answer, "why"));
    if (answer && (job = client_show(client, id, err)) &&
        copy_log(client, job, &(struct log_copy){STDERR_FILENO, .follow = true}, err) == 0)
        code = wait_quietly(client, id, err);
    json_decref(answer);
    json_decref(job);
    return code;
}

static int submit(struct invocation *invocation, struct error *err)
{
    const char *from = json_string_value(get(invocation->flags, "from"));
    if (from && invocation->words && invocation->words[0])
        return refuse(err, "--from gives the commands, so '%s' cannot be one too",
                      invocation->words[0]);
    json_t *answer = submit_work(invocation, (struct submission){.from = from}, err);
    const char *id = get_text(answer, "id");
    int code = answer ? 0 : -1;
    if (*id)
        print_id(invocation, answer);
    if (*id && has_flag(invocation, "wait")) {
        detach_on_interrupt(invocation, id);
        json_t *view = client_show(invocation->client, id, NULL);
        code = (view_is_batch(view) ? follow_progress : follow_job)(invocation->client, id, err);
        json_decref(view);
    }
    json_decref(answer);
    return code;
}

const struct command command_submit = {
    .name = "submit",
    .usage = "[OPTIONS] (-- CMD... | --from FILE)",
    .summary = "Queue a command, or a file of commands, and print the id",
    .details = "The job runs later with your variables, folder and limits as they are now.",
    .example = "berth submit --gpu-mem 8G --timeout 2h -- python train.py",
    .flags =
        (const struct flag[]){
            {"from", "FILE", "queue each line as a shell command; - for stdin"},
            {"wait", NULL, "wait for the job, and exit 1 if it fails"},
            DRY_RUN_FLAG,
            JSON_FLAG,
            {NULL},
        },
    .takes = TAKES_REQUEST | TAKES_QUEUE | TAKES_WORDS,
    .run = submit,
};
