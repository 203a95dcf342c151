/* Runs a job in the foreground. This process acts as the job's keeper. */
#include "base/alloc.h"
#include "cli/output.h"
#include "cli/submitting.h"
#include "keeper/keeper.h"

struct foreground {
    struct berth *client;
    const char *id;
};

static void print_notice(const char *text)
{
    say("%s", text);
}

/* Asking about the job starts a new daemon, which then connects to this keeper by itself. */
static int revive(void *data)
{
    const struct foreground *foreground = data;
    struct error err;
    json_t *job = client_show(foreground->client, foreground->id, &err);
    bool waiting = job ? view_is_in(job, JOB_STATES_UNFINISHED) : foreground->client->in_outage;
    if (!waiting)
        say("%s", job ? "the job was cancelled" : err.text);
    json_decref(job);
    return waiting ? 0 : -1;
}

int keep_in_foreground(const struct home *home, struct keeper_setup setup)
{
    char *helper = xasprintf(HELPER_VARIABLE "=%s", home->runtime);
    setup.helper = helper;
    setup.foreground = true;
    setup.context = context_capture(home, NULL);
    int status = keeper_run(&setup);
    json_decref(setup.context);
    free(helper);
    return status;
}

static int run_keeper(struct berth *client, const struct keeper_files *files, const char *id)
{
    struct foreground foreground = {client, id};
    struct keeper_setup setup = {*files, .revive = revive, .data = &foreground,
                                 .tell = print_notice};
    channel_close(&client->channel);
    return keeper_mirror_status(keep_in_foreground(&client->home, setup));
}

int run_in_foreground(struct invocation *invocation, struct submission submission,
                      struct error *err)
{
    struct berth *client = invocation->client;
    struct keeper_files files;
    if (keeper_files_create(&files, &client->home, err) < 0)
        return -1;
    submission.keeper = files.name;
    submission.foreground = true;
    json_t *answer = submit_work(invocation, submission, err);
    int code = answer ? 0 : errno == ENOENT ? 127 : errno == EACCES ? 126 : -1;
    if (code > 0)
        say("%s", err->text);
    if (get(answer, "id"))
        code = run_keeper(client, &files, get_text(answer, "id"));
    else
        keeper_files_remove(&client->home, files.name);
    keeper_files_close(&files);
    json_decref(answer);
    return code;
}
