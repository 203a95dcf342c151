/* The local end of --remote, which runs on the machine where the user types. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "cli/fetching.h"
#include "cli/output.h"
#include "cli/remote/forward.h"
#include "cli/remote/remote.h"
#include "cli/remote/ssh.h"
#include "cli/submitting.h"
#include "client/git.h"
#include "client/submission.h"

/* Files of trials and commands are on this machine, so they are read and checked here. */
static int describe_trials(const struct invocation *invocation, json_t *header, struct error *err)
{
    struct submission submission = {
        .options = invocation->options,
        .command = invocation->words,
        .params = invocation->command->takes & TAKES_SWEEP ? sweep_params(invocation) : NULL,
        .from = json_string_value(get(invocation->flags, "from")),
    };
    return submission_describe(&submission, header, err);
}

static int build_payload(const struct invocation *invocation, struct buffer *payload,
                         struct error *err)
{
    struct snapshot snapshot = {0};
    json_t *header = json_object();
    char *cwd = getcwd(NULL, 0);
    int result = describe_trials(invocation, header, err);
    if (result == 0)
        result = snapshot_take(&snapshot, &invocation->client->home, cwd, err);
    if (result == 0) {
        /* The prefix distinguishes this folder from one with the same path on the host. */
        put_owned_text(header, "origin",
                       xasprintf("remote:%s%s", snapshot.root, snapshot.subfolder));
        put(header, "git", git_describe(cwd));
        put_text(header, "within", snapshot.subfolder);
        put(header, "left_out", json_from_strings(snapshot.left_out.items));
        json_write(payload, header);
        buffer_add_char(payload, '\n');
        buffer_add(payload, buffer_text(&snapshot.archive), snapshot.archive.length);
    }
    snapshot_close(&snapshot, false);
    json_decref(header);
    free(cwd);
    return result;
}

static int send_call(struct ssh_session session, const json_t *call, struct error *err)
{
    struct strings argv = {0};
    char *text = json_to_text(call);
    strings_add_owned(&argv, xasprintf(ANSWER_PREFIX "%s", text));
    strings_add_all(&argv, session.argv);
    session.argv = argv.items;
    int code = ssh_run(&session, err);
    strings_free(&argv);
    free(text);
    return code;
}

/* An interactive command needs standard input, so its payload is sent first in a separate call. */
static int call_interactive(struct ssh_session session, json_t *call, struct error *err)
{
    if (session.input->length) {
        put_int(call, "deposit", unique_bits() >> 1);
        int code = send_call(session, call, err);
        if (code != 0)
            return code;
        put(call, "collect", json_incref(get(call, "deposit")));
        put(call, "deposit", NULL);
    }
    session.input = NULL;
    return send_call(session, call, err);
}

static int call_piped(struct ssh_session session, json_t *call, struct error *err)
{
    put_bool(call, "lifeline", true);
    put_int(call, "output", terminal_columns(STDOUT_FILENO));
    put_int(call, "errors", terminal_columns(STDERR_FILENO));
    return send_call(session, call, err);
}

static int read_into_buffer(FILE *output, void *buffer, struct error *err)
{
    return read_all(fileno(output), "the output of ssh", SIZE_MAX, buffer, err);
}

static int call_and_save(struct ssh_session session, json_t *call, const char *file,
                         struct error *err)
{
    struct buffer output = {0};
    session.read_output = read_into_buffer;
    session.data = &output;
    int code = call_piped(session, call, err);
    if (code == 0)
        code = save_file(file, &output, err);
    buffer_free(&output);
    return code;
}

/* If the events break off, the remote berth or ssh says why. */
static int read_events(FILE *output, void *receiver, struct error *err)
{
    struct buffer bytes = {0};
    int result = 0;
    for (json_t *event; result == 0 && (event = fetch_read_event(output, &bytes, NULL));) {
        result = receiver_take(event, bytes.data, receiver, err);
        json_decref(event);
    }
    buffer_free(&bytes);
    if (result == 0 && !feof(output))
        return fail(err, "something other than berth wrote into the transfer; try again");
    return result;
}

static int call_and_receive(struct ssh_session session, json_t *call,
                            const struct invocation *invocation, struct error *err)
{
    struct receiver receiver = receiver_for(invocation);
    session.read_output = read_events;
    session.data = &receiver;
    return finish_fetch(invocation, &receiver, call_piped(session, call, err), err);
}

static int call_and_forward(struct ssh_session session, json_t *call,
                            const struct invocation *invocation, struct error *err)
{
    struct forward forward = {invocation};
    if (forward_page(&forward, &session, err) < 0)
        return -1;
    put_int(call, "port", session.host_port);
    return call_piped(session, call, err);
}

int remote_call(struct invocation *invocation, char *const *argv, struct error *err)
{
    const struct command *command = invocation->command;
    const char *host = remote_host(invocation);
    struct buffer payload = {0};
    json_t *hosts = NULL, *call = json_object();
    int code = -1;
    if (check_host(host, err) < 0 || !(hosts = hosts_read(&invocation->client->home, err)) ||
        (command->takes & TAKES_WORDS && build_payload(invocation, &payload, err) < 0))
        goto out;

    struct ssh_session session = {host, get_text(get(hosts, host), "setup"), argv, &payload};
    put_text(call, "host", host);
    put(call, "project", json_incref(get(get(hosts, host), "project")));
    put_int(call, "parcel", payload.length);
    if (command->takes & PASSES_STATUS || command == &command_top)
        code = call_interactive(session, call, err);
    else if (command == &command_fetch)
        code = call_and_receive(session, call, invocation, err);
    else if (command == &command_view)
        code = call_and_forward(session, call, invocation, err);
    else if (has_flag(invocation, "output"))
        code = call_and_save(session, call, get_text(invocation->flags, "output"), err);
    else
        code = call_piped(session, call, err);
out:
    buffer_free(&payload);
    json_decref(hosts);
    json_decref(call);
    return code;
}
