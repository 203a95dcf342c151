#include "daemon/batch.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/job.h"
#include "daemon/keepers.h"
#include "daemon/learning.h"
#include "daemon/queue.h"
#include "store/history.h"
#include "sweep/halving.h"

static const char *const kind_names[] = {"submit", "run", "lines", "sweep"};

const char *batch_kind_name(enum batch_kind kind)
{
    return kind_names[kind];
}

enum batch_kind batch_kind_named(const char *name)
{
    return name_position(kind_names, LENGTH(kind_names), name);
}

int batch_read_spec(struct daemon *daemon, struct batch *batch, const json_t *spec,
                    struct error *err)
{
    const struct request *request = &batch->request;
    if (request_parse(&batch->request, get(spec, "options"), err) < 0)
        return -1;
    const json_t *scope = get(spec, "scope");
    int gpus = get_int(spec, "gpus");
    batch->kind = batch_kind_named(get_text(spec, "kind"));
    batch->parent = get(spec, "parent") ? xstrdup(get_text(spec, "parent")) : NULL;
    batch->holder = get_int(spec, "holder");
    batch->request.no_guard |= batch->holder != 0;
    batch->scope_gpus = machine_set_from_json(&daemon->machine, get(spec, "scope_gpus"));
    batch->demand = (struct demand){
        .kind = gpus == 0                                   ? LEASE_CPU
                : request->gpu_mem_auto                     ? LEASE_AUTO
                : request->gpu_mem || request->fraction > 0 ? LEASE_SHARE
                                                            : LEASE_WHOLE,
        .gpus = gpus,
        .fraction = request->fraction,
        .bytes = request->gpu_mem,
        .cores = request->cpus == REQUEST_UNSET ? gpus == 0 : request->cpus,
        .host_mem = request->host_mem,
        .allowed_gpus = get(spec, "devices")
                            ? machine_set_from_json(&daemon->machine, get(spec, "devices"))
                            : batch->scope_gpus,
        .allowed_cpus = cpuset_parse(get_text(scope, "cpus")),
        .cpu_quota = get_int(scope, "cpu_quota"),
        .host_mem_limit = get_int(scope, "host_mem"),
        .mps_client = get_bool(scope, "finds_mps") && !env_get(&request->env, MPS_VARIABLE),
    };
    return 0;
}

static void set_spent(struct daemon *daemon, struct batch *batch, bool spent)
{
    if (spent && !batch->is_spent)
        list_append(&daemon->spent, &batch->spent_link);
    if (!spent && batch->is_spent)
        list_remove(&daemon->spent, &batch->spent_link);
    batch->is_spent = spent;
}

static void enter(struct daemon *daemon, struct batch *batch)
{
    batch->unwritten = batch->record.size;
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        batch->unwritten -= batch->counts[state];
    batch->counts[batch->record.rest] += batch->unwritten;
    batch->cursor = batch_first(batch);
    map_put(&daemon->batches, batch->record.id, batch);
    set_spent(daemon, batch, batch_unfinished(batch) == 0);
    if (batch->record.finished == 0)
        batch_touch(daemon, batch);
}

void batch_add(struct daemon *daemon, struct batch *batch)
{
    batch->last_row = -1;
    enter(daemon, batch);
}

struct batch *batch_open(struct daemon *daemon, int64_t id)
{
    struct batch_record record;
    struct batch *batch = map_get(&daemon->batches, id);
    if (batch || !store_read_batch(daemon->store, id, &record))
        return batch;
    batch = xcalloc(1, sizeof *batch);
    batch->record = record;
    struct error err;
    json_t *spec = store_read_part(daemon->store, &record, PART_SPEC);
    if (batch_read_spec(daemon, batch, spec, &err) < 0)
        daemon_log("job %" PRId64 " has options that cannot be read: %s", id, err.text);
    json_decref(spec);
    batch->last_row = store_count_jobs(daemon->store, id, batch->counts);
    enter(daemon, batch);
    return batch;
}

struct batch *batch_find(struct daemon *daemon, const char *text, struct job_id *id,
                         struct error *err)
{
    if (job_id_parse(text, id, err) < 0)
        return NULL;
    struct batch *batch = batch_open(daemon, id->batch);
    if (!batch || batch->removed)
        refuse(err, "there is no job %s; 'berth ls --all' lists them", text);
    else if (id->number && batch->record.lone)
        refuse(err, "there is no job %s: %" PRId64 " is a single job", text, id->batch);
    else if (id->number > batch->record.size)
        refuse(err, "there is no job %s: batch %" PRId64 " has %" PRId64 " job%s", text, id->batch,
               batch->record.size, plural(batch->record.size));
    else
        return batch;
    return NULL;
}

const struct batch_detail *batch_detail(struct daemon *daemon, struct batch *batch)
{
    if (batch->detail)
        return batch->detail;
    struct batch_detail *detail = batch->detail = xcalloc(1, sizeof *detail);
    json_t *stored = store_read_part(daemon->store, &batch->record, PART_TRIALS);
    detail->spec = store_read_part(daemon->store, &batch->record, PART_SPEC);
    detail->skipped = json_incref(get(stored, "skipped"));
    detail->trials = trials_create(get(stored, "description"), NULL);
    json_t *command = detail->trials ? trials_template(detail->trials) : NULL;
    detail->history_key = history_key(command, get_text(detail->spec, "origin"));
    json_decref(command);
    json_decref(stored);
    batch_touch(daemon, batch); /* so that it is let go again */
    return detail;
}

static void drop_detail(struct batch *batch)
{
    if (!batch->detail)
        return;
    json_decref(batch->detail->spec);
    json_decref(batch->detail->skipped);
    trials_destroy(batch->detail->trials);
    free(batch->detail);
    batch->detail = NULL;
}

json_t *batch_params(struct daemon *daemon, struct batch *batch, int64_t number)
{
    const struct batch_detail *detail = batch_detail(daemon, batch);
    int64_t index = trials_index_at(detail->skipped, number - batch_first(batch));
    return detail->trials ? trials_params(detail->trials, index) : json_object();
}

char *job_folder(const struct daemon *daemon, struct job_id id)
{
    char *top =
        xasprintf("%s/jobs/%s/%" PRId64, daemon->home.user, store_tag(daemon->store), id.batch);
    if (!id.number)
        return top;
    char *folder = xasprintf("%s/%" PRId64, top, id.number);
    free(top);
    return folder;
}

char *batch_log_folder(const struct daemon *daemon, int64_t batch)
{
    return xasprintf("%s/logs/%s/%" PRId64, daemon->home.store, store_tag(daemon->store), batch);
}

char *job_log(const struct daemon *daemon, struct job_id id, int attempt)
{
    char *folder = batch_log_folder(daemon, id.batch);
    char *log = xasprintf("%s/%s-%d.log", folder, job_id_format(id).text, attempt);
    free(folder);
    return log;
}

json_t *batch_command(struct daemon *daemon, struct batch *batch, int64_t number)
{
    const struct batch_detail *detail = batch_detail(daemon, batch);
    struct job_id id = {batch->record.id, number};
    struct strings words = {0};
    char *folder = job_folder(daemon, id);
    if (detail->trials)
        trials_command(detail->trials,
                       trials_index_at(detail->skipped, number - batch_first(batch)),
                       job_id_format(id).text, folder, &words);
    json_t *command = json_from_strings(words.items);
    strings_free(&words);
    free(folder);
    return command;
}

void batch_change_rest(struct daemon *daemon, struct batch *batch, enum job_state state,
                       enum job_reason reason)
{
    jobs_drop_fresh(batch);
    batch->counts[batch->record.rest] -= batch->unwritten;
    batch->counts[state] += batch->unwritten;
    batch->record.rest = state;
    batch->record.rest_reason = reason;
    store_update_batch(daemon->store, &batch->record);
    batch_touch(daemon, batch);
    if (job_state_is_final(state))
        batch_wake_dependents(daemon, batch, 0);
}

static enum readiness readiness_of(struct daemon *daemon, struct batch *other, int64_t number)
{
    int64_t counts[JOB_STATE_COUNT];
    jobs_count(daemon, other, number, counts);
    return counts[JOB_HELD] || counts[JOB_QUEUED] || counts[JOB_RUNNING] ? DEPENDENCIES_UNMET
           : counts[JOB_FAILED] || counts[JOB_CANCELLED]                 ? DEPENDENCIES_FAILED
                                                                         : DEPENDENCIES_MET;
}

static void add_dependent(struct batch *batch, struct job_id dependent)
{
    /* They are kept in the order of their ids, in which they nearly always come. */
    size_t at = batch->dependent_count;
    while (at > 0 && job_id_key(batch->dependents[at - 1]) > job_id_key(dependent))
        at--;
    if (at > 0 && job_id_key(batch->dependents[at - 1]) == job_id_key(dependent))
        return;
    APPEND(batch->dependents, batch->dependent_count) = dependent;
    memmove(&batch->dependents[at + 1], &batch->dependents[at],
            (batch->dependent_count - 1 - at) * sizeof dependent);
    batch->dependents[at] = dependent;
}

enum readiness batch_readiness(struct daemon *daemon, struct batch *batch, struct job_id *blocker)
{
    enum readiness all = DEPENDENCIES_MET;
    for (size_t i = 0; i < batch->request.after_count; i++) {
        /* One that was removed had finished, and had it failed, this batch would have too. */
        struct job_id id = batch->request.after[i];
        struct batch *other = batch_open(daemon, id.batch);
        enum readiness one = other ? readiness_of(daemon, other, id.number) : DEPENDENCIES_MET;
        if (one == DEPENDENCIES_FAILED || (one == DEPENDENCIES_UNMET && all == DEPENDENCIES_MET))
            *blocker = id;
        if (one == DEPENDENCIES_FAILED)
            return one;
        if (one == DEPENDENCIES_UNMET) {
            all = one;
            add_dependent(other, (struct job_id){batch->record.id, id.number});
        }
    }
    return all;
}

void batch_touch(struct daemon *daemon, struct batch *batch)
{
    if (!batch->is_touched)
        list_append(&daemon->touched, &batch->touched_link);
    batch->is_touched = true;
}

void batch_wake_dependents(struct daemon *daemon, struct batch *batch, int64_t number)
{
    for (size_t i = 0; i < batch->dependent_count; i++) {
        struct job_id waiter = batch->dependents[i];
        struct batch *dependent =
            !number || waiter.number == number ? map_get(&daemon->batches, waiter.batch) : NULL;
        if (dependent)
            batch_touch(daemon, dependent);
    }
}

static void settle(struct daemon *daemon, struct batch *batch)
{
    struct job_id blocker;
    if (!batch->record.ready && batch_unfinished(batch) > 0) {
        enum readiness readiness = batch_readiness(daemon, batch, &blocker);
        batch->record.ready = readiness == DEPENDENCIES_MET;
        if (batch->record.ready)
            store_update_batch(daemon->store, &batch->record);
        if (readiness == DEPENDENCIES_FAILED)
            jobs_change_all(daemon, batch, STATES_WAITING, JOB_FAILED, REASON_DEPENDENCY);
    }
    bool finished = batch_unfinished(batch) == 0;
    if (finished != (batch->record.finished != 0)) {
        batch->record.finished = finished ? clock_wall() : 0;
        store_update_batch(daemon->store, &batch->record);
    }
    set_spent(daemon, batch, finished);
    queue_update(daemon, batch);
    if (finished)
        batch_wake_dependents(daemon, batch, 0);
    if (batch->record.lone && batch->counts[JOB_RUNNING] == 0)
        drop_detail(batch);
}

void batches_settle(struct daemon *daemon)
{
    for (struct batch *batch;
         (batch = list_item(daemon->touched.first, struct batch, touched_link));) {
        settle(daemon, batch);
        list_remove(&daemon->touched, &batch->touched_link);
        batch->is_touched = false;
    }
}

void batch_destroy(struct batch *batch)
{
    if (!batch)
        return;
    drop_detail(batch);
    request_free(&batch->request);
    halving_destroy(batch->halving);
    map_free(&batch->jobs);
    free(batch->dependents);
    free(batch->parent);
    free(batch);
}

void batches_drop_spent(struct daemon *daemon)
{
    list_each (batch, &daemon->spent, struct batch, spent_link) {
        if (!batch->removed && clock_steady() < batch->keep_until) {
            if (!ev_is_active(&daemon->spent_timer))
                ev_timer_again(daemon->loop, &daemon->spent_timer);
            continue;
        }
        list_remove(&daemon->spent, &batch->spent_link);
        map_remove(&daemon->batches, batch->record.id);
        learning_leave(daemon, batch);
        keeper_release(batch, NULL);
        batch_destroy(batch);
    }
}
