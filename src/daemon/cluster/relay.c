#include "daemon/cluster/relay.h"

#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/cluster/delegation.h"
#include "daemon/jobs/paths.h"
#include "daemon/loop/log.h"
#include "model/curves.h"

#define RESTART_SECONDS 2.0

static int count_present(const struct cluster *cluster)
{
    int count = 0;
    machines_each (machine, cluster)
        count += machine->present;
    return count;
}

static json_t *describe_head_job(const struct cluster *cluster, const struct job *job,
                                 const char *token)
{
    struct batch *batch = job->batch;
    size_t reported = job_attempt_with_metrics(&job->record);
    int64_t others = batch->base.request.max_parallel ? 0 : MAX(batch->counts[JOB_QUEUED] - 1, 0);
    struct head_job head = {
        .store = xstrdup(store_tag(batch->owner->store)),
        .job = xstrdup(job_id_format(job->record.id).text),
        .token = token ? xstrdup(token) : NULL,
        .earlier_attempts = job->record.attempt_count,
        .history_key = batch_history_key(batch),
        .backlog = others / MAX(count_present(cluster), 1),
    };
    if (reported) {
        char *log = job_log(batch->owner, job->record.id, reported);
        head.earlier_metrics = json_incref(job->record.attempts[reported - 1].metrics);
        head.earlier_curves = curves_read(log);
        free(log);
    }
    json_t *json = record_encode(head_job_fields, &head, NULL);
    record_free(head_job_fields, &head);
    return json;
}

/* Returns what client_submit_for_head() takes. */
static json_t *describe_submission(const struct cluster *cluster, const struct job *job,
                                   const struct revision *revision, const char *token)
{
    struct batch *batch = job->batch;
    const struct batch_detail *detail = batch_detail(batch);
    json_t *json = json_object(), *options = options_for_machine(revision_options(revision));
    struct utsname here;
    uname(&here);
    if (!batch->base.request.name)
        json_array_append_new(options,
                              json_owned_text(xasprintf("name=%s:%s", here.nodename,
                                                        job_id_format(job->record.id).text)));
    /* A machine without a GPU must not run on its CPU what the others run on a GPU. */
    if (revision->request.gpus == REQUEST_UNSET && revision->demand.gpus > 0)
        json_array_append_new(options, json_text("gpus=1"));
    put(json, "options", options);
    json_t *values = batch_values(batch, job->record.id.number);
    if (detail->trials)
        put(json, "trials",
            trials_describe_one(detail->trials, batch_trial(batch, job->record.id.number), values));
    json_decref(values);
    put(json, "code", json_incref(detail->spec.code));
    put_text(json, "origin", detail->spec.origin);
    put(json, "git", json_incref(detail->spec.git));
    put(json, "head", describe_head_job(cluster, job, token));
    return json;
}

static json_t *describe_order(const struct delegation *delegation)
{
    const struct delegation_record *record = &delegation->record;
    struct job *job = delegation_open_job(delegation);
    json_t *order = json_object();
    put_text(order, "token", record->token);
    put_text(order, "id", record->remote);
    put_text(order, "stop",
             stop_names.names[record->stop == STOP_REQUEUE ? STOP_CANCEL : record->stop]);
    const char *timeout = options_value(record->options, "timeout");
    put_text(order, "timeout", !record->new_timeout ? NULL : timeout ? timeout : "0");
    put_bool(order, "fresh", delegation->fresh);
    put_bool(order, "withdraw", delegation->withdrawing);
    if (!job)
        return order;
    put_owned_text(order, "log_prefix", job_log_prefix(job->batch->owner, delegation->job));
    put_int(order, "earlier_attempts", record->earlier_attempts);
    put_int(order, "known_attempts", job->record.attempt_count);
    if (!record->remote && !delegation->withdrawing)
        put(order, "submission",
            describe_submission(delegation->machine->cluster, job, job_revision(job),
                                record->token));
    job_close(job);
    return order;
}

/* As at a local submission, the first job stands for the batch. */
static json_t *describe_probe(const struct cluster *cluster, const struct revision *revision)
{
    struct job *job = job_open(revision->batch, batch_first(revision->batch));
    json_t *probe = json_object();
    put_int(probe, "batch", revision_key(revision));
    put(probe, "submission", describe_submission(cluster, job, revision, NULL));
    job_close(job);
    return probe;
}

static void send_plan(struct cluster_machine *machine)
{
    struct cluster *cluster = machine->cluster;
    json_t *plan = message_create("plan"), *orders = json_array(), *probes = json_array(), *id;
    delegations_each (delegation, machine)
        json_array_append_new(orders, describe_order(delegation));
    size_t i;
    json_array_foreach (machine->probes, i, id) {
        const struct revision *revision = revision_of_fit(cluster->owner, json_integer_value(id));
        if (revision)
            json_array_append_new(probes, describe_probe(cluster, revision));
    }
    put_text(plan, "machine", machine->id);
    put(plan, "orders", orders);
    put(plan, "probes", probes);
    peer_send(&cluster->relay, plan);
    machine->plan_changed = false;
}

static void read_jobs(struct cluster_machine *machine, const json_t *jobs)
{
    delegations_each (delegation, machine)
        if (get(jobs, delegation->record.token))
            delegation_apply_report(delegation, get(jobs, delegation->record.token));
}

static void read_probes(struct cluster_machine *machine, const json_t *probes)
{
    json_t *probe;
    size_t i;
    json_array_foreach (probes, i, probe) {
        struct fit *fit = fit_open(machine, get_int(probe, "batch"));
        fit_set_refusal(fit, json_string_value(get(probe, "refusal")));
        fit->room = get_bool(probe, "room");
        machine->cluster->owner->changed = true;
    }
}

static void set_present(struct cluster_machine *machine, bool present)
{
    if (present == machine->present)
        return;
    machine->present = present;
    machine->cluster->owner->changed = true;
    /* Whatever was wrong with a machine may have been mended by the time that it returns. */
    list_each (fit, &machine->fits, struct fit, link)
        fit_destroy(machine, fit);
}

static void drop_unsent(struct cluster_machine *machine, const json_t *tokens)
{
    for (size_t i = 0; i < json_array_size(tokens); i++)
        delegations_each (delegation, machine)
            if (!delegation->running &&
                streq(delegation->record.token, text_of(json_array_get(tokens, i))))
                delegation_destroy(delegation);
}

static void on_message(void *owner, json_t *message)
{
    struct cluster *cluster = owner;
    const char *op = get_text(message, "op"), *id = get_text(message, "machine");
    if (streq(op, "status")) {
        cluster_set_problem(cluster, json_string_value(get(message, "problem")));
        cluster->owner->changed |= cluster->all_known != get_bool(message, "all_known");
        cluster->all_known = get_bool(message, "all_known");
    } else if (streq(op, "gone") && cluster_machine_find(cluster, id)) {
        struct cluster_machine *machine = cluster_machine_find(cluster, id);
        if (machine->present)
            daemon_log("lost the machine %s, as %s", machine->host, get_text(message, "why"));
        set_present(machine, false);
        drop_unsent(machine, get(message, "unsent"));
    } else if (streq(op, "report")) {
        struct cluster_machine *machine =
            cluster_machine_open(cluster, id, get_text(message, "host"));
        machine->heard_at = clock_steady();
        machine->silence = 0;
        set_present(machine, get_bool(message, "present"));
        read_probes(machine, get(message, "probes"));
        read_jobs(machine, get(message, "jobs"));
    }
}

static void note_failure(struct cluster *cluster, const char *cause)
{
    char *problem = xasprintf("%s; see %s/daemon.log", cause, cluster->owner->jobs->home->store);
    daemon_log("%s", cause);
    cluster_set_problem(cluster, problem);
    free(problem);
    cluster->all_known = false;
    cluster->restart_at = clock_steady() + RESTART_SECONDS;
    machines_each (machine, cluster) {
        set_present(machine, false);
        delegations_each (delegation, machine)
            delegation->fresh = false;
    }
}

static void on_close(void *cluster)
{
    note_failure(cluster, "the Python process that talks to Dask has ended");
}

static int spawn(const struct cluster_spec *spec, int socket, struct error *err)
{
    struct strings argv = {0}, env = {0};
    json_t *settings = json_object(), *daemon = json_object();
    put_text(settings, "address", spec->address);
    put(settings, "tls", json_incref(spec->tls));
    put_int(daemon, "pid", getpid());
    put_owned_text(daemon, "program", installed_path("berthd"));
    put(daemon, "env", json_from_strings(environ));
    put(settings, "daemon", daemon);
    dask_command(spec->python, "_relay", settings, STDERR_FILENO, &argv);
    strings_add_all(&env, environ);
    for (size_t i = 0; i < spec->env.count; i++)
        env_put(&env, spec->env.items[i]);
    pid_t pid = spawn_helper(argv.items, env.items, STDERR_FILENO, &socket, 1, err);
    strings_free(&env);
    strings_free(&argv);
    json_decref(settings);
    return pid < 0 ? -1 : 0;
}

static int start(struct cluster *cluster, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return fail_errno(err, "cannot make a socket for the Python process that talks to Dask");
    int result = spawn(&cluster->spec, ends[1], err);
    close_fd(&ends[1]);
    if (result < 0) {
        close_fd(&ends[0]);
        return -1;
    }
    cluster->relay =
        (struct peer){.owner = cluster, .on_message = on_message, .on_close = on_close};
    peer_open(&cluster->relay, cluster->owner->jobs->loop, ends[0], 0);
    machines_each (machine, cluster)
        machine->plan_changed = true;
    return 0;
}

void relay_update(struct cluster *cluster)
{
    struct error err;
    if (!peer_is_open(&cluster->relay) && clock_steady() >= cluster->restart_at &&
        start(cluster, &err) < 0)
        note_failure(cluster, err.text);
    machines_each (machine, cluster)
        if (machine->plan_changed && peer_is_open(&cluster->relay))
            send_plan(machine);
}

void relay_dismiss(struct cluster *cluster)
{
    peer_send(&cluster->relay, message_create("goodbye"));
}
