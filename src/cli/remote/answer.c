/* The side that has the GPUs. */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/remote/remote.h"
#include "client/submission.h"

#define LARGEST_PARCEL (SNAPSHOT_MAX_BYTES + CHANNEL_MAX_MESSAGE)

static void check_lifeline(int number)
{
    (void)number;
    int saved = errno;
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0)
        raise(SIGINT);
    errno = saved;
}

/* With no terminal there is no hang-up, so a follower would otherwise outlast its caller. */
static void hold_lifeline(void)
{
    sigaction(SIGIO, &(struct sigaction){.sa_handler = check_lifeline, .sa_flags = SA_RESTART},
              NULL);
    fcntl(STDIN_FILENO, F_SETOWN, getpid());
    fcntl(STDIN_FILENO, F_SETFL, fcntl(STDIN_FILENO, F_GETFL) | O_ASYNC);
    check_lifeline(SIGIO);
}

static char *deposit_path(const struct home *home, int64_t name)
{
    return xasprintf("%s/parcel-%" PRIx64, home->root, name);
}

static int receive(const struct home *home, const json_t *call, struct buffer *parcel,
                   struct error *err)
{
    if (get(call, "collect")) {
        char *path = deposit_path(home, get_int(call, "collect"));
        int result = read_file(path, LARGEST_PARCEL, parcel, err);
        unlink(path);
        free(path);
        return result;
    }
    size_t length = get_int(call, "parcel");
    if (length > LARGEST_PARCEL || fread(buffer_reserve(parcel, length), 1, length, stdin) < length)
        return fail(err, "the snapshot did not arrive whole, so nothing was queued; try again");
    buffer_commit(parcel, length);
    return 0;
}

static int deposit(const struct home *home, const json_t *call, const struct buffer *parcel,
                   struct error *err)
{
    char *path = deposit_path(home, get_int(call, "deposit"));
    int result = save_file(path, parcel, err);
    free(path);
    return result;
}

/* A relative folder is in the home folder, where ssh begins. */
static int find_project(const json_t *call, struct snapshot *snapshot, struct error *err)
{
    const char *project = get_text(call, "project"), *host = get_text(call, "host");
    const char *below_home = *project == '~' ? path_below(project, "~") : NULL;
    if (!*project)
        return 0;
    char *path = *project == '/' ? xasprintf("%s/.", project)
                                 : xasprintf("%s/%s/.", getenv("HOME") ? getenv("HOME") : ".",
                                             below_home ? below_home : project);
    snapshot->top = realpath(path, NULL);
    free(path);
    if (!snapshot->top || streq(snapshot->top, "/"))
        return refuse(err,
                      "%s has no project folder %s; 'berth remote %s --project FOLDER' changes it",
                      host, project, host);
    return 0;
}

static int enter(const struct snapshot *snapshot, struct error *err)
{
    if (chdir(snapshot->cwd) < 0)
        return fail_errno(err, "cannot enter %s", snapshot->cwd);
    struct strings env = {0};
    if (getenv("PYTHONPATH"))
        env_set(&env, "PYTHONPATH", getenv("PYTHONPATH"));
    snapshot_redirect(snapshot, &env);
    setenv("PWD", env_get(&env, "PWD"), 1);
    if (env_get(&env, "PYTHONPATH"))
        setenv("PYTHONPATH", env_get(&env, "PYTHONPATH"), 1);
    strings_free(&env);
    return 0;
}

/* Takes over the parcel. */
static int run_in_snapshot(struct invocation *invocation, const json_t *call, struct buffer parcel,
                           struct error *err)
{
    size_t label_length = strcspn(parcel.data, "\n");
    json_t *label = json_read(parcel.data, label_length, err);
    buffer_drop_front(&parcel, MIN(label_length + 1, parcel.length));
    struct upload upload = {
        .snapshot = {.within = xstrdup(get_text(label, "within")), .archive = parcel},
        .trials = get(label, "trials"),
        .origin = get_text(label, "origin"),
    };
    json_to_strings(get(label, "left_out"), &upload.snapshot.left_out);
    int code = -1;
    if (label && find_project(call, &upload.snapshot, err) == 0 &&
        snapshot_place(&upload.snapshot, &invocation->client->home, err) == 0 &&
        enter(&upload.snapshot, err) == 0) {
        if (get_bool(call, "lifeline"))
            hold_lifeline();
        invocation->upload = &upload;
        code = invocation->command->run(invocation, err);
        invocation->upload = NULL;
    }
    /* `cap` submits nothing, but its command's files are in the snapshot all the same. */
    snapshot_close(&upload.snapshot,
                   upload.queued || (code >= 0 && invocation->command == &command_cap));
    json_decref(label);
    return code;
}

int remote_answer(struct invocation *invocation, const char *call_text, struct error *err)
{
    json_t *call = json_read(call_text, strlen(call_text), err);
    struct buffer parcel = {0};
    int code = -1;
    if (!call ||
        (get_int(call, "parcel") && receive(&invocation->client->home, call, &parcel, err) < 0))
        goto out;
    unsetenv("BERTH_REMOTE");
    put_text(invocation->flags, "remote", get_text(call, "host"));
    if (has_flag(invocation, "output"))
        put_text(invocation->flags, "output", "-"); /* the caller saves it */
    if (get_bool(call, "lifeline"))
        terminal_assume(get_int(call, "output"), get_int(call, "errors"));

    if (get(call, "deposit")) {
        code = deposit(&invocation->client->home, call, &parcel, err);
    } else if (parcel.length) {
        code = run_in_snapshot(invocation, call, parcel, err);
        parcel = (struct buffer){0};
    } else {
        if (get_bool(call, "lifeline"))
            hold_lifeline();
        code = invocation->command->run(invocation, err);
    }
out:
    buffer_free(&parcel);
    json_decref(call);
    return code;
}
