#include "client/submission.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "client/cluster.h"
#include "client/git.h"
#include "client/options.h"
#include "client/program.h"
#include "client/slurm_review.h"
#include "client/snapshot_holders.h"
#include "sweep/warnings.h"
#include "sweepfile/sweep_file.h"

const struct request_option sweep_option_table[] = {
    {"max-trials", "N", "run at most N trials, drawn at random"},
    {"sample-seed", "N", "repeat the same random draws"},
    {"pass", "FORM", "how values are passed: '--{name} {value}', hydra..."},
    {"skip-done", NULL, "leave out trials that an earlier sweep finished"},
    {NULL},
};

const struct request_option queue_option_table[] = {
    {"snapshot", NULL, "run a copy of the source as it is now"},
    {"shard", "K/N", "run only part K of N of a sweep, or of --from"},
    {"dask", "ADDRESS", "run the jobs on the machines of this Dask scheduler"},
    {"tls-ca-file", "FILE", "for --dask with TLS, the authority's certificate"},
    {"tls-cert", "FILE", "for --dask with TLS, your certificate"},
    {"tls-key", "FILE", "for --dask with TLS, your key"},
    {NULL},
};

/* A sweep file may hold this too. It is for the command line, which finds it in the answer. */
static const struct request_option file_option_table[] = {{"detach"}, {NULL}};

/* The working state from which a submission's message is built. */
struct draft {
    const struct submission *submission;
    json_t *file;          /* what sweep_file_read() made of --file, or NULL */
    const json_t *options; /* those of the submission, or else of `file`, which includes them */
    json_t *message;
    struct sweep_options sweep;
    struct shard shard; /* its count is 0 without --shard */
    struct request request;
    char *cwd; /* the real path of the folder that the jobs run in */
    int command_errno;
    bool wants_snapshot;
    struct snapshot snapshot;
    struct cluster_draft cluster;
};

static int route_option(struct draft *draft, const char *option, struct error *err)
{
    const char *value;
    if (streq(option, "snapshot") && !draft->submission->foreground) {
        draft->wants_snapshot = !draft->submission->upload;
        return 0;
    }
    if ((value = skip_prefix(option, "shard="))) {
        draft->sweep.shard = value;
        if (!draft->submission->params && !draft->submission->from)
            return refuse(err, "--shard divides a batch; use it with 'berth sweep' or with --from");
        return shard_parse(value, &draft->shard, err) < 0 ? -1
                                                          : slurm_check_shard(draft->shard, err);
    }
    if (draft->file && streq(option, "detach"))
        return 0;
    if (!draft->submission->foreground && cluster_take_option(&draft->cluster, option))
        return 0;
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

/* Returns the value of --file, or NULL. Adds every other option to `others`. */
static const char *split_off_file(const json_t *options, json_t *others)
{
    const char *path = NULL;
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *value = skip_prefix(text_of(json_array_get(options, i)), "file=");
        if (value)
            path = value;
        else
            json_array_append(others, json_array_get(options, i));
    }
    return path;
}

/* With --remote, the caller has read the file. */
static int read_sweep_file(struct draft *draft, struct error *err)
{
    static const struct request_option *const tables[] = {request_options,    objective_options,
                                                          sweep_option_table, queue_option_table,
                                                          file_option_table,  NULL};
    const struct submission *submission = draft->submission;
    json_t *others = json_array(), *axes = NULL;
    const char *path = split_off_file(submission->options, others);
    if (path && submission->upload) {
        if (!(draft->file = json_incref(submission->upload->file)))
            fail(err, "the sweep file did not arrive; install the same berth on both machines");
    } else if (path && (axes = trials_describe_axes(submission->params, err))) {
        json_array_extend(axes, (json_t *)submission->axes);
        draft->file = sweep_file_read(
            path, &(struct sweep_overrides){others, axes, submission->command, tables}, err);
    }
    json_decref(others);
    json_decref(axes);
    if (!draft->file)
        return path ? -1 : 0;
    draft->options = get(draft->file, "options");
    draft->sweep.axes = get(draft->file, "axes");
    draft->sweep.agent = get(draft->file, "agent");
    return 0;
}

/* `client` is NULL if the draft is for another machine. */
static int draft_open(struct draft *draft, struct berth *client,
                      const struct submission *submission, struct error *err)
{
    *draft = (struct draft){.submission = submission,
                            .options = submission->options,
                            .message = message_create("submit"),
                            .sweep.axes = submission->axes};
    put(draft->message, "options", json_array());
    if (submission->params && read_sweep_file(draft, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(draft->options); i++)
        if (route_option(draft, text_of(json_array_get(draft->options, i)), err) < 0)
            return -1;
    if (draft->cluster.tls && !draft->cluster.address)
        return refuse(err, "the --tls options are for --dask; add that, or drop them");
    json_t *resolved = options_resolve(client, get(draft->message, "options"), err);
    put(draft->message, "options", resolved);
    if (!resolved || request_parse(&draft->request, resolved, err) < 0)
        return -1;
    draft->sweep.mean_over = draft->request.mean_over.items;
    draft->sweep.search = draft->request.optimize;
    if (draft->request.after_each.batch &&
        (submission->params || submission->from || submission->foreground))
        return refuse(err, "--after-each makes a batch from one command; use it with 'berth "
                           "submit', and without --from");
    return 0;
}

static void draft_close(struct draft *draft, bool queued)
{
    snapshot_close(&draft->snapshot, queued);
    cluster_draft_close(&draft->cluster, queued);
    json_decref(draft->message);
    json_decref(draft->file);
    request_free(&draft->request);
    free(draft->cwd);
}

static int resolve_cwd(struct draft *draft, struct error *err)
{
    const char *given = draft->submission->cwd;
    if (!given) {
        draft->cwd = getcwd(NULL, 0);
        return draft->cwd || draft->submission->foreground
                   ? 0
                   : refuse(err, "the current folder no longer exists; change to one that does");
    }
    /* Reaching the entry "." proves that the path is a folder, and that we may enter it. */
    char *inside = xasprintf("%s/.", given);
    int result = 0;
    if (!(draft->cwd = realpath(given, NULL)) || access(inside, X_OK) < 0)
        result = refuse(err, "cannot run jobs in '%s': %s; set cwd to a folder that you can enter",
                        given, strerror(errno));
    free(inside);
    return result;
}

static json_t *describe(const struct draft *draft, struct error *err)
{
    const struct submission *submission = draft->submission;
    if (submission->upload)
        return json_incref(submission->upload->trials);
    if (submission->from) {
        json_t *lines = trials_describe_lines(submission->from, err);
        if (lines && draft->sweep.shard)
            trials_describe_shard(lines, draft->sweep.shard);
        return lines;
    }
    if (draft->file) {
        struct strings command = {0};
        json_to_strings(get(draft->file, "command"), &command);
        json_t *description = trials_describe_sweep(NULL, command.items, &draft->sweep, err);
        strings_free(&command);
        return description;
    }
    if (!submission->command || !submission->command[0]) {
        refuse(err, "there is no command; put it after --, as in: -- python train.py");
        return NULL;
    }
    if (submission->params)
        return trials_describe_sweep(submission->params, submission->command, &draft->sweep, err);
    json_t *description = trials_describe_command(submission->command);
    if (draft->request.after_each.batch)
        put_text(description, "pass", PASS_NONE);
    return description;
}

int submission_describe(const struct submission *submission, json_t *header, struct error *err)
{
    struct draft draft;
    json_t *description =
        draft_open(&draft, NULL, submission, err) < 0 ? NULL : describe(&draft, err);
    if (!description)
        sweep_file_blame(draft.file, err);
    put(header, "trials", description);
    if (draft.file) {
        json_object_del(draft.file, "axes"); /* The description has them. */
        put(header, "file", json_incref(draft.file));
    }
    draft_close(&draft, false);
    return description ? 0 : -1;
}

static int settle_sweep_file(const struct draft *draft, json_t *description, struct error *err)
{
    struct sweep_site site = {&draft->request, draft->cwd, draft->cluster.address != NULL,
                              draft->submission->dry_run};
    return draft->file ? sweep_file_settle(draft->file, description, &site, err) : 0;
}

static void warn_of_mistakes(const struct draft *draft, const json_t *description,
                             const json_t *reply)
{
    json_t *notices = get(reply, "notices"), *followed = get(reply, "placeholders");
    json_array_extend(notices, get(draft->file, "notices"));
    for (char *const *param = draft->submission->params; param && *param; param++)
        warn_of_param(*param, notices);
    warn_of_commands(description, followed, notices);
    warn_of_variables(draft->options, notices);
}

/* With --dask, only a program in the project must be here. The machines look for any other. */
static int check_command(struct draft *draft, const struct trials *trials, struct error *err)
{
    char *program = first_program(trials);
    bool must_be_here = !draft->cluster.address || is_relative_path(program);
    free(program);
    if (must_be_here && check_first_program(trials, &draft->request,
                                            draft->submission->cwd ? draft->cwd : ".", err) < 0)
        draft->command_errno = errno;
    return draft->command_errno ? -1 : 0;
}

/* Returns what a queued job inherits. If a snapshot has been placed, the job runs in that copy. */
static json_t *queued_context(const struct draft *draft, const struct home *home)
{
    const struct snapshot *snapshot = &draft->snapshot;
    json_t *context = context_capture(home, snapshot->cwd ? snapshot->cwd : draft->cwd);
    if (!snapshot->cwd && !draft->submission->cwd)
        return context;
    struct strings env = {0};
    json_to_strings(get(context, "env"), &env);
    if (snapshot->cwd)
        snapshot_redirect(snapshot, &env);
    else
        env_set(&env, "PWD", draft->cwd);
    put(context, "env", json_from_strings(env.items));
    strings_free(&env);
    return context;
}

static int add_context(struct draft *draft, const struct home *home, struct error *err)
{
    const struct submission *submission = draft->submission;
    if (draft->wants_snapshot &&
        (snapshot_take(&draft->snapshot, home, draft->cwd, err) < 0 ||
         (!submission->dry_run && snapshot_place(&draft->snapshot, home, err) < 0)))
        return -1;
    /* The origin remains the real folder, so that the history matches trials across snapshots. */
    put_text(draft->message, "origin",
             submission->upload ? submission->upload->origin
             : draft->cwd       ? draft->cwd
                                : "");
    if (submission->upload)
        put(draft->message, "git", json_incref(submission->upload->git));
    else if (draft->cwd && !submission->dry_run && !submission->holder)
        put(draft->message, "git", git_describe(draft->cwd));
    /* `berth run` starts its own job, and a machine's worker gives a job its variables. */
    if (!submission->foreground && !draft->cluster.address)
        put(draft->message, "context", queued_context(draft, home));
    add_hook_context(draft->message, home, draft->cwd);

    struct scope scope;
    scope_capture(&scope);
    put(draft->message, "scope", scope_to_json(&scope));
    scope_free(&scope);
    put_text(draft->message, "kind",
             submission->foreground            ? "run"
             : submission->params              ? "sweep"
             : submission->from                ? "lines"
             : draft->request.after_each.batch ? "each"
                                               : "submit");
    put_text(draft->message, "keeper", submission->keeper);
    put_bool(draft->message, "restartable", submission->restartable);
    put_int(draft->message, "holder", submission->holder);
    put_bool(draft->message, "dry_run", submission->dry_run);
    if (submission->capacity)
        put_bool(draft->message, "capacity", true);
    put_int(draft->message, "nonce", unique_bits() >> 1);
    return 0;
}

static int add_cluster(struct draft *draft, const struct home *home, const struct trials *trials,
                       struct error *err)
{
    const struct upload *upload = draft->submission->upload;
    json_t *code = cluster_pack_code(&draft->cluster, home, draft->cwd,
                                     upload ? &upload->snapshot : &draft->snapshot, err);
    if (!code)
        return -1;
    put(draft->message, "code", code);
    return cluster_survey(&draft->cluster, draft->message, trials, &draft->request, err);
}

static void mention_seed(json_t *reply, const struct draft *draft, const struct trials *trials)
{
    int64_t seed;
    if (draft->sweep.has_seed || draft->sweep.search || !trials_sample_seed(trials, &seed))
        return;
    char *text =
        xasprintf("the trials are drawn at random; --sample-seed %" PRId64 " repeats them", seed);
    json_array_append_new(get(reply, "notices"), json_owned_text(text));
}

static void mention_shard(json_t *reply, const struct draft *draft, const struct trials *trials)
{
    if ((draft->submission->params || draft->submission->from) && !draft->cluster.address)
        slurm_warn_of_batch(draft->shard, get(reply, "notices"));
    if (trials_count(trials) > 0)
        return;
    char *text = xasprintf("shard %s is empty, because the batch has fewer jobs than shards",
                           draft->sweep.shard);
    json_array_append_new(get(reply, "notices"), json_owned_text(text));
}

static void mention_snapshot(json_t *reply, const struct draft *draft)
{
    const struct submission *submission = draft->submission;
    snapshot_explain(submission->upload ? &submission->upload->snapshot : &draft->snapshot,
                     get(reply, "id"), get(reply, "notices"));
    const json_t *words = draft->wants_snapshot ? get(get(reply, "trials"), "command") : NULL;
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = text_of(json_array_get(words, i));
        const char *rest = path_below(word, draft->snapshot.root);
        if (!rest || !snapshot_has(&draft->snapshot, rest))
            continue;
        char *text = xasprintf("%s is the live file; a relative path names its snapshot", word);
        json_array_append_new(get(reply, "notices"), json_owned_text(text));
    }
}

json_t *client_submit(struct berth *client, const struct submission *submission, struct error *err)
{
    struct draft draft;
    struct trials *trials = NULL;
    json_t *description = NULL, *reply = NULL;
    bool queued = false;
    if (draft_open(&draft, client, submission, err) < 0 || !(description = describe(&draft, err)) ||
        resolve_cwd(&draft, err) < 0 || settle_sweep_file(&draft, description, err) < 0 ||
        !(trials = trials_create(description, err)) || check_command(&draft, trials, err) < 0 ||
        add_context(&draft, &client->home, err) < 0 ||
        (draft.cluster.address && add_cluster(&draft, &client->home, trials, err) < 0))
        goto out;
    put(draft.message, "trials", json_incref(description));
    if (client_connect(client, err) < 0)
        goto out;
    reply = holders_submit(client, draft.snapshot.cwd ? draft.snapshot.cwd : draft.cwd,
                           json_incref(draft.message), err);
    /* A daemon that failed to answer may still have stored the jobs, which need their snapshot. */
    queued = reply ? get(reply, "id") != NULL : !err->refused;
    if (submission->upload)
        submission->upload->queued = queued;
    if (!reply)
        goto out;
    put(reply, "trials", json_incref(description));
    put(reply, "options", json_incref((json_t *)draft.options));
    warn_of_mistakes(&draft, description, reply);
    mention_start(get(draft.message, "options"), get(reply, "notices"));
    mention_seed(reply, &draft, trials);
    mention_shard(reply, &draft, trials);
    if (draft.wants_snapshot || submission->upload)
        mention_snapshot(reply, &draft);
    if (draft.cluster.address)
        cluster_complete_reply(&draft.cluster, &draft.request, reply);
out:
    if (!reply)
        sweep_file_blame(draft.file, err);
    trials_destroy(trials);
    json_decref(description);
    draft_close(&draft, queued);
    errno = draft.command_errno ? draft.command_errno : EINVAL;
    return reply;
}

int submission_each_planned(const json_t *answer, job_visitor *visit, void *data, struct error *err)
{
    /* Only the daemon knows the jobs of --after-each, and it lists the first few. */
    json_t *listed = get(answer, "planned");
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (visit(json_array_get(listed, i), data, err) < 0)
            return -1;
    if (listed)
        return 0;
    struct trials *trials = trials_create(get(answer, "trials"), err);
    int result = trials ? 0 : -1;
    for (int64_t position = 0; result == 0 && position < get_int(answer, "size"); position++) {
        struct strings words = {0};
        int64_t index = trials_index_at(get(answer, "skipped"), position);
        trials_command(trials, index, (struct trial){"{berth.id}", "{berth.dir}"}, &words);
        json_t *job = json_object();
        put(job, "command", json_from_strings(words.items));
        put(job, "params", trials_params(trials, index));
        result = visit(job, data, err);
        json_decref(job);
        strings_free(&words);
    }
    trials_destroy(trials);
    return result;
}
