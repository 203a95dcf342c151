#include "daemon/learning.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "sched/elastic.h"
#include "store/history.h"

/* Enough of each history file for a family's memory. */
#define HISTORY_TAIL (64 * KIB)

struct kin {
    uint64_t key;
    int batches;
    struct size_model *model;
};

static json_t *needs_to_json(const struct needs *needs)
{
    json_t *json = json_object();
    put_int(json, "bytes", needs->bytes);
    put_real(json, "ramp", needs->ramp);
    put_real(json, "duration", needs->duration);
    put_real(json, "load", needs->load);
    put_real(json, "cores", needs->cores);
    put_int(json, "rss", needs->rss);
    if (needs->spike) {
        put_int(json, "spike", needs->spike);
        put_real(json, "spike_seconds", needs->spike_seconds);
    }
    return json;
}

static void recall(const json_t *entry, void *model)
{
    const json_t *needs = get(entry, "needs");
    struct measurement measurement = {
        .finished = true,
        .saw_true_memory = get_bool(entry, "misled"),
        .needs = {get_int(needs, "bytes"), get_real(needs, "ramp"), get_real(needs, "duration"),
                  get_real(needs, "load"), get_real(needs, "cores"), get_int(needs, "rss"),
                  get_int(needs, "spike"), get_real(needs, "spike_seconds")},
    };
    param_vector_from_json(&measurement.params, get(entry, "params"));
    if (needs)
        size_model_observe(model, &measurement);
    if (get_bool(entry, "searches"))
        size_model_note_optional_workspace(model);
}

void learning_join(struct daemon *daemon, struct batch *batch)
{
    if (batch->kin)
        return;
    uint64_t key = batch_detail(daemon, batch)->history_key;
    struct kin *kin = map_get(&daemon->families, key);
    if (!kin) {
        kin = xcalloc(1, sizeof *kin);
        *kin = (struct kin){key, 0, size_model_create()};
        history_read(daemon->home.user, key, HISTORY_TAIL, recall, kin->model);
        map_put(&daemon->families, key, kin);
    }
    kin->batches++;
    batch->kin = kin;
}

void learning_leave(struct daemon *daemon, struct batch *batch)
{
    struct kin *kin = batch->kin;
    batch->kin = NULL;
    if (!kin || --kin->batches > 0)
        return;
    map_remove(&daemon->families, kin->key);
    size_model_destroy(kin->model);
    free(kin);
}

static const struct param_vector *traits_of(struct daemon *daemon, struct job *job)
{
    if (!job->params) {
        json_t *params = batch_params(daemon, job->batch, job->record.id.number);
        param_vector_from_json(job->params = xcalloc(1, sizeof *job->params), params);
        json_decref(params);
    }
    return job->params;
}

struct forecast learning_forecast(struct daemon *daemon, struct job *job)
{
    return size_model_forecast(job->batch->kin->model, traits_of(daemon, job));
}

static struct measurement evidence_of(struct daemon *daemon, struct run *run)
{
    struct measurement measurement =
        active_lease_measurement(&run->active, &run->needs, clock_steady());
    measurement.params = *traits_of(daemon, run->job);
    measurement.saw_true_memory = run_was_misled(run);
    return measurement;
}

void learning_observe(struct daemon *daemon, struct run *run)
{
    if (run->searched)
        size_model_note_optional_workspace(run->job->batch->kin->model);
    if (!active_lease_has_measurement(&run->active, clock_steady()))
        return;
    struct measurement measurement = evidence_of(daemon, run);
    size_model_observe(run->job->batch->kin->model, &measurement);
}

void learning_conclude(struct daemon *daemon, struct run *run, enum job_state state, uint64_t peak)
{
    struct batch *batch = run->job->batch;
    durations_observe(&daemon->durations, &run->active, clock_steady());
    /* Only auto runs teach sizes: the others may take all that they see, needed or not. */
    bool sized = batch->kin && state == JOB_DONE;
    bool trial = batch->kind == BATCH_SWEEP && (state == JOB_DONE || state == JOB_PRUNED);
    if (batch->kin && run->searched)
        size_model_note_optional_workspace(batch->kin->model);
    if (batch->kin && job_state_is_final(state) && state != JOB_PRUNED)
        size_model_forget(batch->kin->model, run->active.submit_order);
    if (!sized && !trial)
        return;

    json_t *entry = json_object();
    put(entry, "params", batch_params(daemon, batch, run->job->record.id.number));
    put_bool(entry, "trial", trial);
    if (sized) {
        struct measurement measurement = evidence_of(daemon, run);
        measurement.finished = true;
        if (!run->ledger)
            measurement.needs.bytes = MAX(peak, run->active.peak);
        size_model_observe(batch->kin->model, &measurement);
        put(entry, "needs", needs_to_json(&measurement.needs));
        if (measurement.saw_true_memory)
            put_bool(entry, "misled", true);
        if (run->searched)
            put_bool(entry, "searches", true);
    }
    history_append(daemon->home.user, batch_detail(daemon, batch)->history_key,
                   store_tag(daemon->store), entry);
    json_decref(entry);
}

/* The same for the same values in any order. */
static uint64_t hash_params(const json_t *params)
{
    uint64_t sum = 0;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)params, name, value) {
        uint64_t hash = hash_text(hash_text(HASH_SEED, name), text_of(value));
        sum += hash_bytes(HASH_SEED, &hash, sizeof hash);
    }
    return sum;
}

static void note_finished(const json_t *entry, void *finished)
{
    if (get_bool(entry, "trial"))
        map_put(finished, hash_params(get(entry, "params")), finished);
}

json_t *learning_finished_trials(struct daemon *daemon, const struct trials *trials,
                                 const char *origin)
{
    struct map finished = {0};
    json_t *command = trials_template(trials), *indices = json_array();
    history_read(daemon->home.user, history_key(command, origin), SIZE_MAX, note_finished,
                 &finished);
    for (int64_t index = 0; finished.count > 0 && index < trials_count(trials); index++) {
        json_t *params = trials_params(trials, index);
        if (map_get(&finished, hash_params(params)))
            json_array_append_new(indices, json_integer(index));
        json_decref(params);
    }
    map_free(&finished);
    json_decref(command);
    return indices;
}
