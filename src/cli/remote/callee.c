/* The remote end of --remote, which runs on the machine that has the GPUs. */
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
#include "cli/remote/hangup.h"
#include "cli/remote/remote.h"
#include "client/submission.h"

#define MAX_PAYLOAD_BYTES (SNAPSHOT_MAX_BYTES + CHANNEL_MAX_MESSAGE)

static void interrupt_if_input_closed(int number)
{
    (void)number;
    int saved = errno;
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0)
        raise(SIGINT);
    errno = saved;
}

/*
 * Without a terminal there is no SIGHUP, so a command that follows a job would outlive its caller.
 * The end of standard input raises SIGINT instead.
 */
static void interrupt_at_end_of_input(void)
{
    sigaction(SIGIO,
              &(struct sigaction){.sa_handler = interrupt_if_input_closed, .sa_flags = SA_RESTART},
              NULL);
    fcntl(STDIN_FILENO, F_SETOWN, getpid());
    fcntl(STDIN_FILENO, F_SETFL, fcntl(STDIN_FILENO, F_GETFL) | O_ASYNC);
    interrupt_if_input_closed(SIGIO);
}

/* Runs the command so that it ends with its connection. A terminal sees to that by itself. */
static int run_command(struct invocation *invocation, const json_t *call, struct error *err)
{
    bool foreground = invocation->command->takes & PASSES_STATUS;
    if (get_bool(call, "lifeline"))
        interrupt_at_end_of_input();
    else if (foreground && !isatty(STDOUT_FILENO) && stop_at_hangup(err) < 0)
        return -1;
    return invocation->command->run(invocation, err);
}

static char *stored_payload_path(const struct home *home, int64_t name)
{
    return xasprintf("%s/parcel-%" PRIx64, home->root, name);
}

static int receive_payload(const struct home *home, const json_t *call, struct buffer *payload,
                           struct error *err)
{
    if (get(call, "collect")) {
        char *path = stored_payload_path(home, get_int(call, "collect"));
        int result = read_file(path, MAX_PAYLOAD_BYTES, payload, err);
        unlink(path);
        free(path);
        return result;
    }
    size_t length = get_int(call, "parcel");
    if (length > MAX_PAYLOAD_BYTES ||
        fread(buffer_reserve(payload, length), 1, length, stdin) < length)
        return fail(err, "the snapshot did not arrive whole, so nothing was queued; try again");
    buffer_commit(payload, length);
    return 0;
}

static int store_payload(const struct home *home, const json_t *call, const struct buffer *payload,
                         struct error *err)
{
    char *path = stored_payload_path(home, get_int(call, "deposit"));
    int result = save_file(path, payload, err);
    free(path);
    return result;
}

/* A relative project folder starts from the home folder, as an ssh session does. */
static int find_project(const json_t *call, struct snapshot *snapshot, struct error *err)
{
    const char *project = get_text(call, "project"), *host = get_text(call, "host");
    const char *below_home = *project == '~' ? path_below(project, "~") : NULL;
    if (!*project)
        return 0;
    char *path = *project == '/' ? xasprintf("%s/.", project)
                                 : xasprintf("%s/%s/.", getenv("HOME") ? getenv("HOME") : ".",
                                             below_home ? below_home : project);
    snapshot->root = realpath(path, NULL);
    free(path);
    if (!snapshot->root || streq(snapshot->root, "/"))
        return refuse(err,
                      "%s has no project folder %s; 'berth remote %s --project FOLDER' changes it",
                      host, project, host);
    return 0;
}

static int enter_snapshot(const struct snapshot *snapshot, struct error *err)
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

/* Takes ownership of the payload. */
static int run_in_snapshot(struct invocation *invocation, const json_t *call, struct buffer payload,
                           struct error *err)
{
    size_t header_length = strcspn(payload.data, "\n");
    json_t *header = json_read(payload.data, header_length, err);
    buffer_drop_front(&payload, MIN(header_length + 1, payload.length));
    struct upload upload = {
        .snapshot = {.subfolder = xstrdup(get_text(header, "within")), .archive = payload},
        .trials = get(header, "trials"),
        .file = get(header, "file"),
        .origin = get_text(header, "origin"),
        .git = get(header, "git"),
    };
    json_to_strings(get(header, "left_out"), &upload.snapshot.left_out);
    int code = -1;
    if (header && find_project(call, &upload.snapshot, err) == 0 &&
        snapshot_place(&upload.snapshot, &invocation->client->home, err) == 0 &&
        enter_snapshot(&upload.snapshot, err) == 0) {
        invocation->upload = &upload;
        code = run_command(invocation, call, err);
        invocation->upload = NULL;
    }
    /* `cap` queues nothing, but its command may have written files in the snapshot. */
    snapshot_close(&upload.snapshot,
                   upload.queued || (code >= 0 && invocation->command == &command_cap));
    json_decref(header);
    return code;
}

int remote_answer(struct invocation *invocation, const char *call_text, struct error *err)
{
    json_t *call = json_read(call_text, strlen(call_text), err);
    struct buffer payload = {0};
    int code = -1;
    if (!call || (get_int(call, "parcel") &&
                  receive_payload(&invocation->client->home, call, &payload, err) < 0))
        goto out;
    unsetenv("BERTH_REMOTE");
    put_text(invocation->flags, "remote", get_text(call, "host"));
    if (has_flag(invocation, "output"))
        put_text(invocation->flags, "output", "-"); /* The caller saves the file. */
    if (get(call, "port")) {
        put_owned_text(invocation->flags, "port", json_to_text(get(call, "port")));
        put_bool(invocation->flags, "no-open", true); /* The caller opens the browser. */
    }
    if (get_bool(call, "lifeline"))
        terminal_assume(get_int(call, "output"), get_int(call, "errors"));

    if (get(call, "deposit")) {
        code = store_payload(&invocation->client->home, call, &payload, err);
    } else if (payload.length) {
        code = run_in_snapshot(invocation, call, payload, err);
        payload = (struct buffer){0};
    } else {
        code = run_command(invocation, call, err);
    }
out:
    buffer_free(&payload);
    json_decref(call);
    return code;
}
