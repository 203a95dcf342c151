#include "client/submission.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "sweep/trials.h"

const struct request_option sweep_option_table[] = {
    {"max-trials", "N", "run at most N trials, drawn at random"},
    {"sample-seed", "N", "repeat the same random draws"},
    {"pass", "FORM", "how values are passed: '--{name} {value}', hydra..."},
    {"skip-done", NULL, "leave out trials that an earlier sweep finished"},
    {NULL},
};

const struct request_option queue_option_table[] = {
    {"snapshot", NULL, "run a copy of the source as it is now"},
    {NULL},
};

/* A submission on its way to being a message. */
struct draft {
    const struct submission *submission;
    json_t *message;
    struct sweep_options sweep;
    struct request request;
    int command_problem;
    bool wants_snapshot;
    struct snapshot snapshot;
};

static int sort_option(struct draft *draft, const char *option, struct error *err)
{
    const char *value;
    if (streq(option, "snapshot") && !draft->submission->foreground) {
        draft->wants_snapshot = !draft->submission->upload;
        return 0;
    }
    if (!draft->submission->params)
        return json_array_append_new(get(draft->message, "options"), json_text(option));
    if ((value = skip_prefix(option, "max-trials=")))
        return parse_integer("--max-trials", value, 1, TRIALS_MAX, &draft->sweep.max_trials, err);
    if ((value = skip_prefix(option, "sample-seed="))) {
        draft->sweep.has_seed = true;
        return parse_integer("--sample-seed", value, 0, INT64_MAX, &draft->sweep.sample_seed, err);
    }
    if ((value = skip_prefix(option, "pass=")))
        draft->sweep.pass = value;
    else if (streq(option, "skip-done"))
        put_bool(draft->message, "skip_done", true);
    else
        json_array_append_new(get(draft->message, "options"), json_text(option));
    return 0;
}

static int draft_open(struct draft *draft, const struct submission *submission, struct error *err)
{
    *draft = (struct draft){.submission = submission, .message = message_create("submit")};
    put(draft->message, "options", json_array());
    for (size_t i = 0; i < json_array_size(submission->options); i++)
        if (sort_option(draft, text_of(json_array_get(submission->options, i)), err) < 0)
            return -1;
    return request_parse(&draft->request, get(draft->message, "options"), err);
}

static void draft_close(struct draft *draft, bool queued)
{
    snapshot_close(&draft->snapshot, queued);
    json_decref(draft->message);
    request_free(&draft->request);
}

static json_t *describe(const struct draft *draft, struct error *err)
{
    const struct submission *submission = draft->submission;
    if (submission->upload)
        return json_incref(submission->upload->trials);
    if (submission->from)
        return trials_describe_lines(submission->from, err);
    if (!submission->command || !submission->command[0]) {
        refuse(err, "there is no command; put it after --, as in: -- python train.py");
        return NULL;
    }
    if (submission->params)
        return trials_describe_sweep(submission->params, submission->command, &draft->sweep, err);
    return trials_describe_command(submission->command);
}

json_t *submission_describe(const struct submission *submission, struct error *err)
{
    struct draft draft;
    json_t *description = draft_open(&draft, submission, err) < 0 ? NULL : describe(&draft, err);
    draft_close(&draft, false);
    return description;
}

/* A job that runs after another may run what that one builds, so it is given the benefit of doubt.
 */
static int check_command(struct draft *draft, const struct trials *trials, struct error *err)
{
    struct strings command = {0};
    const char *path = env_get(&draft->request.env, "PATH");
    trials_command(trials, 0, "1", "/", &command);
    bool may_appear = draft->request.after_count > 0 && strchr(command.items[0], '/');
    char *program = find_program(command.items[0], path ? path : getenv("PATH"), ".", err);
    draft->command_problem = program || may_appear ? 0 : errno;
    free(program);
    strings_free(&command);
    return draft->command_problem ? -1 : 0;
}

/* The origin stays the real folder, so that history knows one snapshot's trials in the next. */
static int add_snapshot(struct draft *draft, const struct home *home, struct error *err)
{
    struct snapshot *snapshot = &draft->snapshot;
    if (snapshot_take(snapshot, home, err) < 0)
        return -1;
    if (draft->submission->dry_run)
        return 0;
    if (snapshot_place(snapshot, home, err) < 0)
        return -1;
    json_t *context = get(draft->message, "context");
    struct strings env = {0};
    json_to_strings(get(context, "env"), &env);
    snapshot_redirect(snapshot, &env);
    put(context, "env", json_from_strings(env.items));
    put_text(context, "cwd", snapshot->cwd);
    strings_free(&env);
    return 0;
}

static int add_setting(struct draft *draft, const struct home *home, struct error *err)
{
    const struct submission *submission = draft->submission;
    json_t *context = context_capture(home, !submission->foreground, err);
    if (!context)
        return -1;
    put_text(draft->message, "origin",
             submission->upload ? submission->upload->origin : get_text(context, "cwd"));
    /* `berth run` starts its own job, so its variables never reach the store. */
    put(draft->message, "context", submission->foreground ? NULL : json_incref(context));
    json_decref(context);

    struct scope scope;
    scope_capture(&scope);
    put(draft->message, "scope", scope_to_json(&scope));
    scope_free(&scope);
    put_text(draft->message, "kind",
             submission->foreground ? "run"
             : submission->params   ? "sweep"
             : submission->from     ? "lines"
                                    : "submit");
    put_text(draft->message, "keeper", submission->keeper);
    put_bool(draft->message, "restartable", submission->restartable);
    put_int(draft->message, "holder", submission->holder);
    put_bool(draft->message, "dry_run", submission->dry_run);
    put_int(draft->message, "nonce", unique_bits() >> 1);
    return draft->wants_snapshot ? add_snapshot(draft, home, err) : 0;
}

static void mention_seed(json_t *reply, const struct draft *draft, const struct trials *trials)
{
    int64_t seed;
    if (draft->sweep.has_seed || !trials_sample_seed(trials, &seed))
        return;
    char *text =
        xasprintf("the trials are drawn at random; --sample-seed %" PRId64 " repeats them", seed);
    json_array_append_new(get(reply, "notices"), json_text(text));
    free(text);
}

static void mention_snapshot(json_t *reply, const struct draft *draft)
{
    const struct submission *submission = draft->submission;
    snapshot_explain(submission->upload ? &submission->upload->snapshot : &draft->snapshot,
                     get(reply, "id"), get(reply, "notices"));
    for (char *const *word = submission->command; draft->wants_snapshot && word && *word; word++) {
        const char *rest = path_below(*word, draft->snapshot.top);
        if (!rest || !snapshot_has(&draft->snapshot, rest))
            continue;
        char *text = xasprintf("%s is the live file; a relative path names its snapshot", *word);
        json_array_append_new(get(reply, "notices"), json_text(text));
        free(text);
    }
}

json_t *client_submit(struct berth *client, const struct submission *submission, struct error *err)
{
    struct draft draft;
    struct trials *trials = NULL;
    json_t *description = NULL, *reply = NULL;
    bool queued = false;
    if (draft_open(&draft, submission, err) < 0 || !(description = describe(&draft, err)) ||
        !(trials = trials_create(description, err)) || check_command(&draft, trials, err) < 0 ||
        add_setting(&draft, &client->home, err) < 0)
        goto out;
    put(draft.message, "trials", json_incref(description));
    if (client_connect(client, err) < 0)
        goto out;
    reply = client_call(client, json_incref(draft.message), err);
    /* A daemon that failed to answer may have stored the work, which then needs its snapshot. */
    queued = reply ? get(reply, "id") != NULL : !err->refused;
    if (submission->upload)
        submission->upload->queued = queued;
    if (!reply)
        goto out;
    put(reply, "trials", json_incref(description));
    mention_seed(reply, &draft, trials);
    if (draft.wants_snapshot || submission->upload)
        mention_snapshot(reply, &draft);
out:
    trials_destroy(trials);
    json_decref(description);
    draft_close(&draft, queued);
    errno = draft.command_problem ? draft.command_problem : EINVAL;
    return reply;
}
