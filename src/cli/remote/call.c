/* The side that the user types on. */
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/remote/remote.h"
#include "cli/remote/ssh.h"
#include "client/submission.h"

/* Files of trials and commands are read here, where they are, so their faults are found here. */
static json_t *describe_trials(const struct invocation *invocation, struct error *err)
{
    struct submission submission = {
        .options = invocation->options,
        .command = invocation->words,
        .params = invocation->command->takes & TAKES_SWEEP ? invocation->arguments.items : NULL,
        .from = json_string_value(get(invocation->flags, "from")),
    };
    return submission_describe(&submission, err);
}

static int pack(const struct invocation *invocation, struct buffer *parcel, struct error *err)
{
    struct snapshot snapshot = {0};
    json_t *label = json_object();
    char *cwd = getcwd(NULL, 0);
    put(label, "trials", describe_trials(invocation, err));
    int result =
        get(label, "trials") ? snapshot_take(&snapshot, &invocation->client->home, cwd, err) : -1;
    if (result == 0) {
        /* The prefix keeps it apart from a folder of the same name on that machine. */
        put_owned_text(label, "origin", xasprintf("remote:%s%s", snapshot.top, snapshot.within));
        put_text(label, "within", snapshot.within);
        put(label, "left_out", json_from_strings(snapshot.left_out.items));
        json_write(parcel, label);
        buffer_add_char(parcel, '\n');
        buffer_add(parcel, buffer_text(&snapshot.archive), snapshot.archive.length);
    }
    snapshot_close(&snapshot, false);
    json_decref(label);
    free(cwd);
    return result;
}

static int place_call(struct errand errand, const json_t *call, struct error *err)
{
    struct strings argv = {0};
    char *text = json_to_text(call);
    strings_add_owned(&argv, xasprintf(ANSWER_PREFIX "%s", text));
    strings_add_all(&argv, errand.argv);
    errand.argv = argv.items;
    int code = errand_run(&errand, err);
    strings_free(&argv);
    free(text);
    return code;
}

/* Such a command needs standard input for itself, so its parcel goes ahead in a call of its own. */
static int call_attached(struct errand errand, json_t *call, struct error *err)
{
    if (errand.input->length) {
        put_int(call, "deposit", unique_bits() >> 1);
        int code = place_call(errand, call, err);
        if (code != 0)
            return code;
        put(call, "collect", json_incref(get(call, "deposit")));
        put(call, "deposit", NULL);
    }
    errand.input = NULL;
    return place_call(errand, call, err);
}

static int call_detached(struct errand errand, json_t *call, const char *file, struct error *err)
{
    struct buffer output = {0};
    errand.output = file ? &output : NULL;
    put_bool(call, "lifeline", true);
    put_int(call, "output", terminal_columns(STDOUT_FILENO));
    put_int(call, "errors", terminal_columns(STDERR_FILENO));
    int code = place_call(errand, call, err);
    if (code == 0 && file)
        code = save_file(file, &output, err);
    buffer_free(&output);
    return code;
}

int remote_call(struct invocation *invocation, char *const *argv, struct error *err)
{
    const struct command *command = invocation->command;
    const char *host = remote_host(invocation);
    struct buffer parcel = {0};
    json_t *hosts = NULL, *call = json_object();
    int code = -1;
    if (check_host(host, err) < 0 || !(hosts = hosts_read(&invocation->client->home, err)) ||
        (command->takes & TAKES_WORDS && pack(invocation, &parcel, err) < 0))
        goto out;

    struct errand errand = {host, get_text(get(hosts, host), "setup"), argv, &parcel};
    put_text(call, "host", host);
    put(call, "project", json_incref(get(get(hosts, host), "project")));
    put_int(call, "parcel", parcel.length);
    if (command->takes & PASSES_STATUS || command == &command_top)
        code = call_attached(errand, call, err);
    else
        code =
            call_detached(errand, call, json_string_value(get(invocation->flags, "output")), err);
out:
    buffer_free(&parcel);
    json_decref(hosts);
    json_decref(call);
    return code;
}
