#include "daemon/jobs/batch.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/jobs/changes.h"
#include "daemon/jobs/paths.h"
#include "daemon/loop/log.h"
#include "store/history.h"

/* The keys of this setting are the ids of the halted batches. */
#define HALTED_SETTING "halted"

/* Opening a large batch is slow, so a finished one stays in memory this long after a slice. */
#define BETWEEN_SLICES_SECONDS 1.0

int revision_read(struct revision *revision, const struct batch_spec *spec, struct error *err)
{
    struct machine *machine = revision->batch->owner->machine;
    struct request *request = &revision->request;
    struct revision_record record = revision_record_in(revision, spec);
    if (request_parse(request, record.options, err) < 0)
        return -1;
    request->no_guard |= spec->holder != 0;
    revision->scope_gpus = machine_set_from_json(machine, record.scope_gpus);
    revision->demand = (struct demand){
        .kind = request_lease_kind(request, record.gpus),
        .gpus = record.gpus,
        .fraction = request->fraction,
        .bytes = request->gpu_mem,
        .cores = request->cpus == REQUEST_UNSET ? record.gpus == 0 : request->cpus,
        .host_mem = request->host_mem,
        .allowed_gpus =
            record.devices ? machine_set_from_json(machine, record.devices) : revision->scope_gpus,
        .allowed_cpus = spec->scope.cpus,
        .cpu_quota = spec->scope.cpu_quota,
        .host_mem_limit = spec->scope.host_mem,
        .mps_client = spec->scope.finds_mps && !env_get(&request->env, MPS_VARIABLE),
    };
    return 0;
}

void revision_drop_alarm(struct revision *revision)
{
    struct jobs *jobs = revision->batch->owner;
    if (!revision->alarm)
        return;
    ev_periodic_stop(jobs->loop->ev, &revision->alarm->watcher);
    list_remove(&jobs->alarms, &revision->alarm->link);
    free(revision->alarm);
    revision->alarm = NULL;
}

void revision_clear(struct revision *revision)
{
    revision_drop_alarm(revision);
    request_free(&revision->request);
    record_free(revision_fields, &revision->record);
}

static void load_revisions(struct batch *batch)
{
    struct store *store = batch->owner->store;
    json_t *stored = store_read_revisions(store, batch->record.id), *json;
    size_t number;
    json_array_foreach (stored, number, json) {
        if (number > 0)
            APPEND(batch->others, batch->other_count) = xcalloc(1, sizeof **batch->others);
        struct revision *revision = batch_revision(batch, number);
        *revision = (struct revision){.batch = batch, .number = number};
        if (!json_is_null(json))
            store_decode(store, batch->record.id, revision_fields, json, &revision->record);
    }
    json_decref(stored);
}

static int read_spec(struct batch *batch, const struct batch_spec *spec, struct error *err)
{
    batch->base.batch = batch;
    batch->kind = spec->kind;
    batch->parent = spec->parent ? xstrdup(spec->parent) : NULL;
    batch->holder = spec->holder;
    batch->cluster = spec->cluster.address ? cluster_key(&spec->cluster) : 0;
    batch->for_head = spec->head.job != NULL;
    if (batch->record.revised)
        load_revisions(batch);
    revisions_each (revision, batch)
        if (revision_read(revision, spec, err) < 0)
            return -1;
    return 0;
}

struct batch *batch_create(struct jobs *jobs, const struct batch_spec *spec, struct error *err)
{
    struct batch *batch = xcalloc(1, sizeof *batch);
    batch->owner = jobs;
    if (read_spec(batch, spec, err) == 0)
        return batch;
    batch_destroy(batch);
    return NULL;
}

void batch_drop_detail(struct batch *batch)
{
    if (!batch->detail)
        return;
    record_free(batch_spec_fields, &batch->detail->spec);
    json_decref(batch->detail->skipped);
    trials_destroy(batch->detail->trials);
    json_parser_destroy(batch->detail->parser);
    free(batch->detail->text);
    free(batch->detail);
    batch->detail = NULL;
}

void batch_destroy(struct batch *batch)
{
    if (!batch)
        return;
    batch_drop_detail(batch);
    revision_clear(&batch->base);
    for (int i = 0; i < batch->other_count; i++) {
        revision_clear(batch->others[i]);
        free(batch->others[i]);
    }
    free(batch->others);
    map_free(&batch->resident);
    free(batch->dependents.all);
    map_free(&batch->dependents.latest);
    free(batch->ended);
    free(batch->parent);
    free(batch->warning);
    free(batch);
}

void batch_mark_changed(struct batch *batch)
{
    if (!batch->in_changed)
        list_append(&batch->owner->changed, &batch->changed_link);
    batch->in_changed = true;
}

void batch_warn(struct batch *batch, char *text)
{
    if (batch->warning)
        free(text);
    else
        batch->warning = text;
}

void batch_lock(struct batch *batch, const void *request)
{
    batch->locked_by = request;
    batch->halting = 0; /* The user knows better. */
    batch_mark_changed(batch);
}

void batch_unlock(struct batch *batch)
{
    batch->locked_by = NULL;
    batch->leaving = false;
    batch_mark_changed(batch);
}

void batch_keep_for_next_slice(struct batch *batch)
{
    batch_keep_until(batch, clock_steady() + BETWEEN_SLICES_SECONDS);
}

void batch_defer(struct batch *batch)
{
    if (!batch->in_backlog)
        list_append(&batch->owner->backlog, &batch->backlog_link);
    batch->in_backlog = true;
    batch_list_if_finished(batch);
}

void batch_undefer(struct batch *batch)
{
    list_remove(&batch->owner->backlog, &batch->backlog_link);
    batch->in_backlog = false;
    batch_mark_changed(batch);
}

static struct label id_of(const struct batch *batch)
{
    return job_id_format((struct job_id){batch->record.id});
}

void batch_set_halted(struct batch *batch, bool halted)
{
    struct jobs *jobs = batch->owner;
    if (halted == batch->halted)
        return;
    batch->halted = halted;
    jobs->halted += halted ? 1 : -1;
    json_t *ids = store_setting(jobs->store, HALTED_SETTING);
    ids = ids ? ids : json_object();
    if (halted)
        put_bool(ids, id_of(batch).text, true);
    else
        json_object_del(ids, id_of(batch).text);
    store_set(jobs->store, HALTED_SETTING, ids);
    json_decref(ids);
}

static void read_halted(struct batch *batch)
{
    if (batch->kind != BATCH_SWEEP || batch->counts[JOB_HELD] == 0)
        return;
    json_t *ids = store_setting(batch->owner->store, HALTED_SETTING);
    batch->halted = get_bool(ids, id_of(batch).text);
    batch->owner->halted += batch->halted;
    json_decref(ids);
}

void batch_list_if_finished(struct batch *batch)
{
    bool finished = batch_is_finished(batch) && !batch->locked_by && !batch->in_backlog;
    if (finished != batch->in_finished)
        (finished ? list_append : list_remove)(&batch->owner->finished, &batch->finished_link);
    batch->in_finished = finished;
}

void batch_count_rowless(struct batch *batch)
{
    batch->rowless = batch->record.size - job_count_in(batch->counts, JOB_STATES_ALL);
    batch->counts[batch->record.rest] += batch->rowless;
}

static void register_batch(struct batch *batch)
{
    batch_count_rowless(batch);
    batch->cursor = batch_first(batch);
    map_put(&batch->owner->batches, batch->record.id, batch);
    batch_list_if_finished(batch);
    if (batch->record.finished == 0)
        batch_mark_changed(batch);
}

const struct batch_spec *batch_spec(struct batch *batch)
{
    if (!batch->detail) {
        batch->detail = xcalloc(1, sizeof *batch->detail);
        store_read_spec(batch->owner->store, &batch->record, &batch->detail->spec);
        batch_mark_changed(batch); /* jobs_settle() frees the detail once it is not needed. */
    }
    return &batch->detail->spec;
}

static uint64_t history_key_of(struct batch *batch)
{
    const struct batch_spec *spec = batch_spec(batch);
    return batch->for_head ? spec->head.history_key
                           : history_key(spec->command, spec->origin ? spec->origin : "");
}

/* `stored` is the batch's PART_TRIALS. */
static void complete_detail(struct batch *batch, const json_t *stored)
{
    bool has_command = batch_spec(batch)->command != NULL;
    struct batch_detail *detail = batch->detail;
    detail->skipped = json_incref(get(stored, "skipped"));
    detail->trials = trials_create(get(stored, "description"), NULL);
    if (!has_command)
        detail->spec.command = detail->trials ? trials_template(detail->trials) : json_array();
    detail->history_key = history_key_of(batch);
    detail->complete = true;
}

void batch_add(struct batch *batch, int64_t size, int64_t nonce, json_t *const parts[PART_COUNT])
{
    batch->record = (struct batch_record){
        .lone = batch_kind_is_lone(batch->kind),
        .size = size,
        .rest = batch->base.request.hold ? JOB_HELD : JOB_QUEUED,
        .ready = batch->base.request.after_count == 0,
        .submitted = clock_wall(),
    };
    store_add_batch(batch->owner->store, &batch->record, nonce, parts);
    if (batch->base.request.name && !batch->for_head)
        store_write_name(batch->owner->store, batch->record.id, batch->base.request.name);
    changes_note(batch->owner, (struct job_id){batch->record.id});
    batch->last_row = -1;
    register_batch(batch);
    if (!batch->record.lone)
        complete_detail(batch, parts[PART_TRIALS]); /* It would be slow to parse again. */
}

struct batch *batch_open(struct jobs *jobs, int64_t id)
{
    struct batch_record record;
    struct batch *batch = map_get(&jobs->batches, id);
    if (batch || !store_read_batch(jobs->store, id, &record))
        return batch;
    batch = xcalloc(1, sizeof *batch);
    *batch = (struct batch){jobs, record};
    struct error err;
    struct batch_spec spec;
    store_read_spec(jobs->store, &record, &spec);
    if (read_spec(batch, &spec, &err) < 0)
        daemon_log("job %" PRId64 " has options that cannot be read: %s", id, err.text);
    record_free(batch_spec_fields, &spec);
    batch->last_row = store_count_jobs(jobs->store, id, batch->counts);
    register_batch(batch);
    read_halted(batch);
    return batch;
}

struct batch *batch_next_unfinished(struct jobs *jobs, const struct batch *after)
{
    int64_t id = store_next_batch(jobs->store, after ? after->record.id : 0, INFINITY);
    return id ? batch_open(jobs, id) : NULL;
}

struct batch *batch_find(struct jobs *jobs, const char *text, struct job_id *id, struct error *err)
{
    if (job_id_parse(text, id, err) < 0)
        return NULL;
    struct batch *batch = batch_open(jobs, id->batch);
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

bool batch_load_detail(struct batch *batch, const struct slice *slice)
{
    batch_spec(batch);
    struct batch_detail *detail = batch->detail;
    if (detail->complete)
        return true;
    if (!detail->text && (detail->text = store_read_trials(batch->owner->store, batch->record.id)))
        detail->parser = json_parser_create(detail->text, strlen(detail->text));
    if (detail->parser && !parse_in_slice(detail->parser, slice)) {
        batch_keep_for_next_slice(batch);
        return false;
    }
    json_t *stored = detail->parser ? json_parser_finish(detail->parser) : NULL;
    if (detail->text && !stored)
        store_reject_json(batch->owner->store);
    free(detail->text);
    detail->text = NULL;
    detail->parser = NULL;
    complete_detail(batch, stored);
    json_decref(stored);
    return true;
}

const struct batch_detail *batch_detail(struct batch *batch)
{
    batch_load_detail(batch, NULL);
    return batch->detail;
}

json_t *batch_template(struct batch *batch)
{
    return batch_spec(batch)->command ? batch_spec(batch)->command
                                      : batch_detail(batch)->spec.command;
}

uint64_t batch_history_key(struct batch *batch)
{
    return batch_spec(batch)->command && !batch->detail->complete
               ? history_key_of(batch)
               : batch_detail(batch)->history_key;
}

int64_t batch_trial(struct batch *batch, int64_t number)
{
    return trials_index_at(batch_detail(batch)->skipped, number - batch_first(batch));
}

struct job_id batch_own_id(struct batch *batch, int64_t number)
{
    struct job_id id = {batch->record.id, number};
    if (batch->for_head && batch_spec(batch)->head.job)
        job_id_parse(batch_spec(batch)->head.job, &id, NULL);
    return id;
}

char *batch_folder(struct batch *batch, int64_t number)
{
    const char *head = batch->for_head ? batch_spec(batch)->head.store : NULL;
    return job_folder(batch->owner->home, head ? head : store_tag(batch->owner->store),
                      batch_own_id(batch, number));
}

char *batch_folder_in_use(struct batch *batch, int64_t number)
{
    struct job_record job = {0};
    if (batch->cluster)
        store_read_job(batch->owner->store, (struct job_id){batch->record.id, number}, &job);
    const struct attempt_record *last = job_last_attempt(&job);
    char *folder = last && last->folder ? xstrdup(last->folder) : batch_folder(batch, number);
    job_record_free(&job);
    return folder;
}

char *batch_hook_log(const struct batch *batch)
{
    struct hook_record hook;
    if (!batch->base.request.on_end ||
        !store_read_hook(batch->owner->store, batch->record.id, &hook) || hook.runs == 0)
        return NULL;
    char *folder = batch_log_folder(batch->owner, batch->record.id);
    char *log = xasprintf("%s/on-end-%d.log", folder, hook.runs);
    free(folder);
    return log;
}
