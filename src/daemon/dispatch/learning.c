#include "daemon/dispatch/learning.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/elastic.h"
#include "daemon/dispatch/finished.h"
#include "daemon/dispatch/speeds.h"
#include "store/history.h"

/* This much of the end of each history file holds more measurements than a model keeps. */
#define HISTORY_TAIL (64 * KIB)

struct command_models {
    uint64_t history_key;
    int batches; /* How many batches use them. */
    struct size_model *sizes;
    struct kept_speeds speeds;
};

/* One line of the history, less what finished_mark() adds. */
struct history_entry {
    json_t *params;
    struct needs needs; /* This and the next two are only for auto jobs. */
    bool misled;        /* The job had to be shown the true free memory. */
    bool searches;      /* The job took a workspace that it could have done without. */
};

static const struct field needs_fields[] = {
    FIELD(needs, bytes, UINT64, REQUIRED),
    FIELD(needs, ramp, REAL, OPTIONAL),
    FIELD(needs, duration, REAL, OPTIONAL),
    FIELD(needs, load, REAL, OPTIONAL),
    FIELD(needs, cores, REAL, OPTIONAL),
    FIELD(needs, rss, UINT64, OPTIONAL),
    FIELD(needs, spike, UINT64, OPTIONAL),
    FIELD(needs, spike_seconds, REAL, OPTIONAL),
    {NULL},
};

static const struct field entry_fields[] = {
    FIELD(history_entry, params, OBJECT, REQUIRED),
    FIELD(history_entry, needs, RECORD, OPTIONAL, needs_fields),
    FIELD(history_entry, misled, BOOL, OPTIONAL),
    FIELD(history_entry, searches, BOOL, OPTIONAL),
    {NULL},
};

/* The history is only advice, so an entry that cannot be read is skipped. */
static void load_entry(const json_t *json, struct size_model *model)
{
    struct history_entry entry = {0};
    if (!get(json, "needs") || record_decode(entry_fields, json, &entry, NULL) < 0)
        return;
    struct measurement measurement = {
        .finished = true, .needs = entry.needs, .saw_true_memory = entry.misled};
    param_vector_from_json(&measurement.params, entry.params);
    size_model_observe(model, &measurement);
    if (entry.searches)
        size_model_note_optional_workspace(model);
    record_free(entry_fields, &entry);
}

static struct command_models *models_of(struct learning *learning, struct batch *batch)
{
    struct command_models *shared = map_get(&learning->by_batch, batch->record.id);
    if (shared)
        return shared;
    uint64_t key = batch_history_key(batch);
    if (!(shared = map_get(&learning->by_command, key))) {
        shared = xcalloc(1, sizeof *shared);
        *shared = (struct command_models){key, 0, size_model_create()};
        struct history_reader *history = history_open(batch->owner->home->user, key, HISTORY_TAIL);
        for (const json_t *entry; (entry = history_next(history));)
            load_entry(entry, shared->sizes);
        history_close(history);
        map_put(&learning->by_command, key, shared);
    }
    if (shared->speeds.model && !batch->record.lone)
        speed_model_begin_sweep(shared->speeds.model);
    shared->batches++;
    map_put(&learning->by_batch, batch->record.id, shared);
    return shared;
}

void learning_close(struct learning *learning, int64_t batch)
{
    struct command_models *shared = map_get(&learning->by_batch, batch);
    map_remove(&learning->by_batch, batch);
    if (!shared || --shared->batches > 0)
        return;
    map_remove(&learning->by_command, shared->history_key);
    size_model_destroy(shared->sizes);
    kept_speeds_close(&shared->speeds);
    free(shared);
}

struct forecast learning_forecast(struct learning *learning, struct job *job)
{
    struct command_models *models = models_of(learning, job->batch);
    struct forecast forecast = size_model_forecast(models->sizes, job_params(job));
    /* A worker's speed depends on the tasks that it is given, so it says nothing about sharing. */
    if (job->batch->kind == BATCH_RUN)
        return forecast;
    /* This waits for a forecast, since a new daemon does not yet know the names of the GPUs. */
    if (!models->speeds.model)
        kept_speeds_open(&models->speeds, job->batch);
    forecast.speeds = speed_model_fit(models->speeds.model);
    return forecast;
}

void learning_observe_speed(struct learning *learning, struct attempt *attempt)
{
    struct speed_record record;
    while (attempt->active.forecast.speeds &&
           progress_take_record(&attempt->active.progress, &record))
        kept_speeds_observe(&models_of(learning, attempt->job->batch)->speeds, &record);
}

void learning_save(struct learning *learning, const struct attempts *attempts)
{
    attempts_each (attempt, attempts)
        if (attempt->active.forecast.speeds)
            kept_speeds_save(&models_of(learning, attempt->job->batch)->speeds);
}

void learning_observe(struct learning *learning, struct attempt *attempt)
{
    if (!elastic_observe(attempt))
        return;
    struct size_model *model = models_of(learning, attempt->job->batch)->sizes;
    if (attempt->optional_workspace)
        size_model_note_optional_workspace(model);
    if (!active_lease_has_measurement(&attempt->active, clock_steady()))
        return;
    struct measurement measurement = elastic_measurement(attempt);
    measurement.params = *job_params(attempt->job);
    size_model_observe(model, &measurement);
}

static void conclude_speed(struct kept_speeds *speeds, const struct batch *batch,
                           const struct attempt_summary *summary)
{
    if (summary->has_duration)
        kept_speeds_observe(speeds, &summary->duration);
    if (batch_is_finished(batch))
        kept_speeds_save(speeds);
}

void learning_conclude(struct learning *learning, struct batch *batch, int64_t number,
                       const struct attempt_summary *summary)
{
    /* Only auto jobs show their size. Others may take all the memory they see, needed or not. */
    struct size_model *model = summary->was_auto ? models_of(learning, batch)->sizes : NULL;
    enum job_state state = summary->state;
    uint64_t key = job_id_key((struct job_id){batch->record.id, number});
    bool sized = model && state == JOB_DONE;
    bool trial = batch->kind == BATCH_SWEEP && (state == JOB_DONE || state == JOB_PRUNED);
    if (model && summary->optional_workspace)
        size_model_note_optional_workspace(model);
    if (model && job_state_is_final(state) && state != JOB_PRUNED)
        size_model_forget(model, key);
    if (model && state == JOB_QUEUED)
        size_model_cut_short(model, key);
    if (model)
        conclude_speed(&models_of(learning, batch)->speeds, batch, summary);
    if (!sized && !trial)
        return;

    struct history_entry entry = {batch_params(batch, number)};
    if (sized) {
        struct measurement measurement = summary->measurement;
        measurement.finished = true;
        param_vector_from_json(&measurement.params, entry.params);
        size_model_observe(model, &measurement);
        entry.needs = measurement.needs;
        entry.misled = measurement.saw_true_memory;
        entry.searches = summary->optional_workspace;
    }
    json_t *json = record_encode(entry_fields, &entry, NULL);
    if (trial)
        finished_mark(json, batch, number);
    history_append(batch->owner->home->user, batch_history_key(batch),
                   store_tag(batch->owner->store), json);
    json_decref(json);
    record_free(entry_fields, &entry);
}
