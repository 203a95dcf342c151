/* What users are shown of jobs, batches and GPUs. The members of these objects are public. */
#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/monitor.h"
#include "daemon/neighbours.h"
#include "daemon/run.h"
#include "daemon/server.h"
#include "ledger/ledger.h"

/* Long lists come in pages, so that no client holds up the loop or swells the daemon. */
enum { PAGE = 250 };
#define PAGING_SECONDS 2.0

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

static void add_live_figures(json_t *json, struct run *run)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count = run->ledger ? ledger_read(run->ledger, accounts) : 0;
    uint64_t peak = 0, refusals = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        peak = MAX(peak, accounts[i].peak);
        used = MAX(used, accounts[i].used);
        refusals += accounts[i].refusals;
    }
    if (run->active.lease.bytes)
        put_int(json, "gpu_mem", run->active.lease.bytes);
    if (run->ledger) {
        put_int(json, "gpu_mem_peak", peak);
        put_int(json, "refusals", refusals);
    }
    put_int(json, "gpu_mem_used", run->ledger && !run->escapes ? used : run->measured);
}

static json_t *view_attempt(const struct daemon *daemon, const struct job *job, size_t index)
{
    static const char *const keys[] = {
        "started",   "ended", "outcome", "exit_code",    "signal",      "message", "gpus",
        "gpu_uuids", "cpus",  "gpu_mem", "gpu_mem_peak", "utilization", NULL};
    const json_t *attempt = json_array_get(job->record.attempts, index);
    json_t *json = json_object();
    copy_members(json, attempt, keys);
    put_int(json, "refusals", get_int(attempt, "refusals"));
    put_int(json, "card_refusals", get_int(attempt, "card_refusals"));
    put_bool(json, "escaped", get_bool(attempt, "escaped"));
    put_owned_text(json, "log",
                   job->batch->kind == BATCH_RUN ? NULL
                                                 : job_log(daemon, job->record.id, index + 1));
    if (job->run && attempt == job_last_attempt(&job->record))
        add_live_figures(json, job->run);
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

json_t *view_job(struct daemon *daemon, struct job *job)
{
    static const char *const outcome_keys[] = {"exit_code", "signal", "message",
                                               "started",   "ended",  NULL};
    static const char *const latest_keys[] = {"cpus",        "gpu_mem", "gpu_mem_used",
                                              "utilization", "log",     NULL};
    struct batch *batch = job->batch;
    const struct job_record *record = &job->record;
    json_t *json = json_object(), *history = json_array();
    for (size_t i = 0; i < json_array_size(record->attempts); i++)
        json_array_append_new(history, view_attempt(daemon, job, i));
    const json_t *latest = json_array_get(history, json_array_size(history) - 1);
    const json_t *current = STATE_BIT(record->state) & STATES_WAITING ? NULL : latest;
    const json_t *summary = get(job_last_attempt(record), "metrics");

    put_text(json, "id", job_id_format(record->id).text);
    put_text(json, "name", batch->request.name);
    put_text(json, "state", job_state_name(record->state));
    put_text(json, "reason", job_reason_name(record->reason));
    copy_members(json, current, outcome_keys);
    put_int(json, "attempts", json_array_size(history));
    put_int(json, "restarts", record->restarts);
    put(json, "command", batch_command(daemon, batch, record->id.number));
    put(json, "params", batch_params(daemon, batch, record->id.number));
    put(json, "metrics", last_values(summary));
    put(json, "metric_stats", summary ? json_incref((json_t *)summary) : json_object());
    put_text(json, "lease", lease_kind_name(batch->demand.kind));
    put(json, "gpus", current ? json_incref(get(current, "gpus")) : json_array());
    put(json, "gpu_uuids", current ? json_incref(get(current, "gpu_uuids")) : json_array());
    copy_members(json, latest, latest_keys);
    put_int(json, "gpu_mem_peak", get_int(latest, "gpu_mem_peak"));
    put_int(json, "refusals", get_int(latest, "refusals"));
    put_bool(json, "escaped", get_bool(latest, "escaped"));
    double idle = job->run ? run_idle_seconds(job->run) : 0;
    put(json, "idle", idle > 0 ? json_number(idle) : NULL);
    put_int(json, "priority", batch->request.priority);
    put(json, "options", json_incref(get(batch_detail(daemon, batch)->spec, "options")));
    put_text(json, "cwd", get_text(batch->detail->spec, "origin"));
    put_owned_text(json, "folder", job_folder(daemon, record->id));
    put_real(json, "submitted", batch->record.submitted);
    put(json, "history", history);
    return json;
}

static json_t *view_numbered(struct daemon *daemon, struct batch *batch, int64_t number)
{
    struct job *job = job_open(daemon, batch, number);
    json_t *json = view_job(daemon, job);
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

static json_t *view_batch(struct daemon *daemon, struct batch *batch)
{
    const struct batch_detail *detail = batch_detail(daemon, batch);
    json_t *json = json_object();
    put_text(json, "id", job_id_format((struct job_id){batch->record.id}).text);
    put_text(json, "name", batch->request.name);
    put_text(json, "kind", batch_kind_name(batch->kind));
    put_text(json, "state", job_state_name(overall_state(batch->counts)));
    put_int(json, "size", batch->record.size);
    put(json, "counts", view_counts(batch->counts));
    put(json, "command", detail->trials ? trials_template(detail->trials) : json_array());
    put_text(json, "lease", lease_kind_name(batch->demand.kind));
    put(json, "options", json_incref(get(detail->spec, "options")));
    put_text(json, "cwd", get_text(detail->spec, "origin"));
    put_owned_text(json, "folder", job_folder(daemon, (struct job_id){batch->record.id}));
    put_real(json, "submitted", batch->record.submitted);
    put(json, "ended", batch->record.finished ? json_number(batch->record.finished) : NULL);
    return json;
}

/* {after, since}: a page of submissions, each a batch or, if it is a lone job, that job. */
int handle_batches(struct daemon *daemon, struct client *client, const json_t *request,
                   json_t *reply, struct error *err)
{
    (void)client, (void)err;
    json_t *page = json_array();
    int64_t id = get_int(request, "after");
    while (json_array_size(page) < PAGE &&
           (id = store_next_batch(daemon->store, id, get_real(request, "since")))) {
        struct batch *batch = batch_open(daemon, id);
        if (batch)
            json_array_append_new(page, batch->record.lone ? view_numbered(daemon, batch, 0)
                                                           : view_batch(daemon, batch));
    }
    put(reply, "page", page);
    put_int(reply, "next", id);
    return 0;
}

/* {id, after, limit}: a page of the jobs that an id names and, for a whole batch, the batch. */
int handle_jobs(struct daemon *daemon, struct client *client, const json_t *request, json_t *reply,
                struct error *err)
{
    (void)client;
    struct job_id id;
    struct batch *batch = batch_find(daemon, get_text(request, "id"), &id, err);
    if (!batch)
        return -1;
    json_t *page = json_array();
    put(reply, "page", page);
    if (id.number || batch->record.lone)
        return json_array_append_new(page, view_numbered(daemon, batch, id.number));
    int64_t limit = get(request, "limit") ? MIN(MAX(get_int(request, "limit"), 0), PAGE) : PAGE;
    int64_t number = MIN(MAX(get_int(request, "after"), 0), batch->record.size);
    while (number < batch->record.size && (int64_t)json_array_size(page) < limit)
        json_array_append_new(page, view_numbered(daemon, batch, ++number));
    batch->keep_until = clock_steady() + PAGING_SECONDS;
    put(reply, "batch", view_batch(daemon, batch));
    put_int(reply, "next", number < batch->record.size ? number : 0);
    return 0;
}

static json_t *known(int64_t value, bool is_known)
{
    return is_known ? json_integer(value) : NULL;
}

static json_t *view_tenants(struct daemon *daemon, int g, uint64_t *granted)
{
    json_t *leases = json_array();
    list_each (run, &daemon->runs, struct run, link) {
        const struct lease *lease = &run->active.lease;
        if (!gpuset_has(lease->gpus, g) || run->job->batch->parent)
            continue;
        uint64_t share =
            lease->kind == LEASE_WHOLE ? daemon->machine.states[g].capacity : lease->bytes;
        json_t *active = json_object();
        put_text(active, "id", job_id_format(run->job->record.id).text);
        put_text(active, "lease", lease_kind_name(lease->kind));
        put_int(active, "gpu_mem", share);
        put_int(active, "gpu_mem_used", run->measured);
        json_array_append_new(leases, active);
        *granted += share;
    }
    return leases;
}

static json_t *view_gpu(struct daemon *daemon, const struct machine_view *view, int g, gpuset scope)
{
    const struct gpu *gpu = &daemon->machine.gpus[g];
    const struct gpu_state *state = &daemon->machine.states[g];
    const char *problem = machine_problem(&daemon->machine, g);
    uint64_t granted = 0;
    json_t *json = json_object();
    put_int(json, "index", gpu->index);
    put(json, "slice", known(gpu->slice, gpu->slice != UNKNOWN));
    put_text(json, "label", gpu_label(gpu).text);
    put_text(json, "uuid", gpu->uuid);
    put_text(json, "name", gpu->name);
    put_text(json, "state",
             problem                              ? "out-of-service"
             : gpuset_has(daemon->paused_gpus, g) ? "paused"
                                                  : "ok");
    put_text(json, "problem", problem);
    put_bool(json, "allowed", gpuset_has(scope, g));
    put_bool(json, "exclusive", state->exclusive);
    put(json, "jobs", view_tenants(daemon, g, &granted));
    put(json, "memory_total", known(gpu->total, gpu->total));
    put(json, "memory_capacity", known(state->capacity, state->capacity));
    put(json, "memory_used", known(state->used, state->used != UNKNOWN));
    put(json, "memory_granted", known(granted, state->capacity));
    put(json, "memory_strangers",
        known(MIN(view->states[g].foreign_bytes + view->states[g].claimed,
                  MAX(state->capacity, view->states[g].foreign_bytes)),
              state->capacity || state->foreign.bytes));
    put(json, "memory_free", known(sched_room(view, g), state->capacity));
    put(json, "utilization", known(state->utilization, state->utilization != UNKNOWN));
    put(json, "strangers", foreign_usage_to_json(&state->foreign));
    put(json, "claims", neighbours_to_json(daemon, g));
    put(json, "near_cpus", json_cpuset(&gpu->near_cpus[0]));
    return json;
}

int handle_gpus(struct daemon *daemon, struct client *client, const json_t *request, json_t *reply,
                struct error *err)
{
    (void)err;
    const struct machine *machine = &daemon->machine;
    if (!client_has_sample(daemon, client))
        return ANSWER_LATER;
    struct scope scope;
    struct machine_view view;
    scope_from_json(&scope, get(request, "scope"));
    world_build(daemon, NULL, &view);
    json_t *gpus = json_array(), *driver = json_object();
    gpuset allowed = machine_scope(machine, &scope);
    for (int index = 0; index < MAX_GPUS; index++)
        gpuset_each (g, machine->present)
            if (machine->gpus[g].index == index)
                json_array_append_new(gpus, view_gpu(daemon, &view, g, allowed));
    bool working = machine->driver == DRIVER_WORKING;
    put_text(driver, "state",
             working                            ? "working"
             : machine->driver == DRIVER_ABSENT ? "absent"
                                                : "broken");
    put_text(driver, "version", *machine->driver_version ? machine->driver_version : NULL);
    put_text(driver, "problem", working ? NULL : machine->driver_problem.text);
    put(reply, "gpus", gpus);
    put(reply, "driver", driver);
    put_bool(reply, "paused", daemon->paused);
    world_free(&view);
    scope_free(&scope);
    return 0;
}
