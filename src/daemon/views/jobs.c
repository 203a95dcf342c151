#include "daemon/views/views.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/cluster/delegation.h"
#include "daemon/jobs/best.h"
#include "daemon/jobs/paths.h"
#include "daemon/jobs/revision.h"

json_t *view_counts(const int64_t counts[JOB_STATE_COUNT])
{
    json_t *json = json_object();
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        put_int(json, job_state_name(state), counts[state]);
    return json;
}

static void copy_members(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        put(to, *keys, json_incref(get(from, *keys)));
}

json_t *view_select(const json_t *view, const json_t *names)
{
    json_t *selected = json_object(), *name;
    size_t i;
    json_array_foreach (names, i, name)
        if (get(view, text_of(name)))
            json_object_set_nocheck(selected, text_of(name), get(view, text_of(name)));
    return selected;
}

json_t *view_figures(const struct attempt *attempt)
{
    json_t *json = json_object();
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count = attempt->ledger ? ledger_read(attempt->ledger, accounts) : 0;
    uint64_t peak = 0, refusals = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        peak = MAX(peak, accounts[i].peak);
        used = MAX(used, accounts[i].used);
        refusals += accounts[i].refusals;
    }
    if (attempt->active.lease.bytes)
        put_int(json, "gpu_mem", attempt->active.lease.bytes);
    if (attempt->ledger) {
        put_int(json, "gpu_mem_peak", peak);
        put_int(json, "refusals", refusals);
    }
    put_int(json, "gpu_mem_used", attempt->ledger && !attempt->escapes ? used : attempt->measured);
    double idle = attempt_idle_seconds(attempt);
    put(json, "idle", idle > 0 ? json_number(idle) : NULL);
    return json;
}

/* Returns the figures of a job that is running, here or on another machine, or else NULL. */
static json_t *find_figures(const struct attempts *attempts, struct job_id id)
{
    const struct attempt *attempt = attempt_of_job(attempts, id);
    const struct delegation *delegation = delegation_of_job(attempts->clusters, id);
    return attempt                             ? view_figures(attempt)
           : delegation && delegation->running ? json_copy(get(delegation->status, "figures"))
                                               : NULL;
}

static json_t *view_attempt(const struct job *job, size_t index)
{
    const struct attempt_record *record = &job->record.attempts[index];
    json_t *json = json_object();
    put_real(json, "started", record->started);
    put(json, "ended", record->ended ? json_number(record->ended) : NULL);
    put_text(json, "outcome", record->outcome);
    put(json, "exit_code", json_optional_int(record->exit_code));
    put(json, "signal", json_optional_int(record->signal));
    put_text(json, "message", record->message);
    put(json, "options", json_incref(job_attempt_options(job, record)));
    put_text(json, "host", record->host);
    put_text(json, "host_cwd", record->cwd);
    put_text(json, "gpu_model", record->gpu_model);
    put(json, "gpus", json_incref(record->gpus));
    put(json, "gpu_uuids", json_incref(record->gpu_uuids));
    put(json, "cpus", json_cpuset(&record->cpus));
    put(json, "gpu_mem", json_optional_int(record->gpu_mem));
    put(json, "gpu_mem_peak", json_optional_int(record->gpu_mem_peak));
    put(json, "utilization", json_optional_int(record->utilization));
    put(json, "gpu_seconds", record->gpu_seconds ? json_number(record->gpu_seconds) : NULL);
    put(json, "seconds_alone", record->seconds_alone ? json_number(record->seconds_alone) : NULL);
    put_int(json, "refusals", record->refusals);
    put_int(json, "card_refusals", record->card_refusals);
    put(json, "gpu_mem_needed", record->refused_need ? json_integer(record->refused_need) : NULL);
    put_bool(json, "escaped", record->escaped);
    put_owned_text(json, "log",
                   job->batch->kind == BATCH_RUN
                       ? NULL
                       : job_log(job->batch->owner, job->record.id, index + 1));
    return json;
}

static json_t *last_values(const json_t *summary)
{
    json_t *values = json_object(), *metric;
    const char *name;
    json_object_foreach ((json_t *)summary, name, metric)
        put(values, name, json_incref(get(metric, "last")));
    return values;
}

static void add_source(json_t *json, const struct batch_spec *spec)
{
    put_text(json, "cwd", spec->origin);
    put(json, "git_commit", json_incref(get(spec->git, "commit")));
    put(json, "git_dirty", json_incref(get(spec->git, "dirty")));
    put_text(json, "dask", spec->cluster.address);
}

static json_t *view_command(struct batch *batch, int64_t number, const char *folder,
                            const json_t *values)
{
    struct strings words = {0};
    struct label id = job_id_format(batch_own_id(batch, number));
    batch_command(batch, number, (struct trial){id.text, folder, values}, &words);
    json_t *command = json_from_strings(words.items);
    strings_free(&words);
    return command;
}

static int count_preemptions(const struct job_record *job)
{
    int count = 0;
    for (size_t i = 0; i < job->attempt_count; i++)
        count += job->attempts[i].outcome && streq(job->attempts[i].outcome, OUTCOME_PREEMPTED);
    return count;
}

/* A job that has started shows the lease that it ran with, whatever its options are now. */
static enum lease_kind lease_kind_of(const struct job *job)
{
    const struct attempt_record *last = job_last_attempt(&job->record);
    if (!job->batch->record.revised || !last || job_state_in(job->record.state, JOB_STATES_WAITING))
        return job_revision(job)->demand.kind;
    struct request request;
    request_parse(&request, job_attempt_options(job, last), NULL);
    enum lease_kind kind = request_lease_kind(&request, json_array_size(last->gpus));
    request_free(&request);
    return kind;
}

json_t *view_job(const struct attempts *attempts, struct batch *batch, int64_t number)
{
    static const char *const outcome_keys[] = {"exit_code", "signal", "message",
                                               "started",   "ended",  NULL};
    static const char *const latest_keys[] = {"cpus", "gpu_mem", "gpu_mem_used", "utilization",
                                              "log",  "host",    "gpu_model",    NULL};
    struct job *job = job_open(batch, number);
    const struct job_record *record = &job->record;
    json_t *json = json_object(), *history = json_array(), *latest = NULL;
    json_t *figures = find_figures(attempts, record->id), *idle = json_incref(get(figures, "idle"));
    for (size_t i = 0; i < record->attempt_count; i++)
        json_array_append_new(history, latest = view_attempt(job, i));
    json_object_del(figures, "idle");
    json_object_update_new(latest, figures);
    const json_t *current = job_state_in(record->state, JOB_STATES_WAITING) ? NULL : latest;
    const json_t *summary = job_metrics(record);
    char *folder = batch_folder_in_use(batch, number);
    json_t *trial = batch_describe_trial(batch, number), *params = get(trial, "params");

    put_text(json, "id", job_id_format(record->id).text);
    put_text(json, "name", batch->base.request.name);
    put_text(json, "state", job_state_name(record->state));
    put_text(json, "reason", job_reason_name(record->reason));
    copy_members(json, current, outcome_keys);
    put_int(json, "attempts", json_array_size(history));
    put_int(json, "restarts", record->restarts);
    put_int(json, "preemptions", count_preemptions(record));
    put(json, "command",
        params ? view_command(batch, number, folder, get(trial, "values"))
               : json_incref(batch_template(batch)));
    put_bool(json, "drawn", params);
    put(json, "params", params ? json_incref(params) : json_object());
    put(json, "metrics", last_values(summary));
    put(json, "metric_stats", summary ? json_incref((json_t *)summary) : json_object());
    put_text(json, "lease", lease_kind_name(lease_kind_of(job)));
    put(json, "gpus", current ? json_incref(get(current, "gpus")) : json_array());
    put(json, "gpu_uuids", current ? json_incref(get(current, "gpu_uuids")) : json_array());
    copy_members(json, latest, latest_keys);
    put_int(json, "gpu_mem_peak", get_int(latest, "gpu_mem_peak"));
    put_int(json, "refusals", get_int(latest, "refusals"));
    put_bool(json, "escaped", get_bool(latest, "escaped"));
    put(json, "idle", idle);
    put_int(json, "priority", job_revision(job)->request.priority);
    put(json, "options", json_incref(revision_options(job_revision(job))));
    put_owned_text(json, "on_end_log", batch->record.lone ? batch_hook_log(batch) : NULL);
    add_source(json, batch_spec(batch));
    put_owned_text(json, "folder", folder);
    put_real(json, "submitted", batch->record.submitted);
    put(json, "history", history);
    json_decref(trial);
    job_close(job);
    return json;
}

enum job_state overall_state(const int64_t counts[JOB_STATE_COUNT])
{
    static const enum job_state order[] = {JOB_RUNNING, JOB_QUEUED, JOB_HELD, JOB_FAILED,
                                           JOB_CANCELLED};
    for (size_t i = 0; i < LENGTH(order); i++)
        if (counts[order[i]] > 0)
            return order[i];
    return counts[JOB_DONE] ? JOB_DONE : JOB_PRUNED;
}

json_t *view_best(struct batch *batch)
{
    json_t *best = best_read(batch);
    if (!best)
        return NULL;
    int64_t number = get_int(best, "number");
    json_t *json = json_object();
    json_t *params =
        get(best, "params") ? json_incref(get(best, "params")) : batch_params(batch, number);
    for (size_t i = 0; i < batch->base.request.mean_over.count; i++)
        json_object_del(params, batch->base.request.mean_over.items[i]);
    put_text(json, "id", job_id_format((struct job_id){batch->record.id, number}).text);
    put_text(json, "metric", batch->base.request.objective.metric);
    put_real(json, "value", get_real(best, "value"));
    put(json, "params", params);
    put_int(json, "trials", get_int(best, "trials"));
    json_decref(best);
    return json;
}

json_t *view_batch(struct batch *batch)
{
    json_t *json = json_object();
    put_text(json, "id", job_id_format((struct job_id){batch->record.id}).text);
    put_text(json, "name", batch->base.request.name);
    put_text(json, "kind", batch_kind_names.names[batch->kind]);
    put_text(json, "state", job_state_name(overall_state(batch->counts)));
    put_int(json, "size", batch->record.size);
    put(json, "counts", view_counts(batch->counts));
    put(json, "command", json_incref(batch_template(batch)));
    put(json, "best", view_best(batch));
    put_text(json, "lease", lease_kind_name(batch->base.demand.kind));
    put(json, "options", json_incref(revision_options(&batch->base)));
    put_owned_text(json, "on_end_log", batch_hook_log(batch));
    add_source(json, batch_spec(batch));
    put_owned_text(json, "folder", batch_folder(batch, 0));
    put_real(json, "submitted", batch->record.submitted);
    put(json, "ended", batch->record.finished ? json_number(batch->record.finished) : NULL);
    return json;
}
