/*
 * A mark is {"trial": true, "params", "settings", "batch", "number"}, and a retraction is
 * {"retract": true, "batch", "number"}. The first release wrote only "trial" and "params".
 */
#include "daemon/dispatch/finished.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/jobs/bulk.h"
#include "daemon/jobs/trial_hash.h"
#include "daemon/jobs/values.h"
#include "store/history.h"

#define FINISHED_STATES (STATE_BIT(JOB_DONE) | STATE_BIT(JOB_PRUNED))

struct mark {
    uint64_t params, job, batch;
};

struct finished_search {
    const struct batch *batch;
    const struct trials *trials;
    uint64_t history_key;
    int64_t settings;

    struct history_reader *history; /* NULL once it has been read. */
    struct mark *marks;
    size_t count, weighed;
    struct map retracted; /* For a job or a batch, one more than the marks that came before. */
    struct map finished;  /* The hashes of parameters. */
    struct map pairs;     /* The hash of each name and value that any of those may have. */

    bool has_own_bare_marks;
    struct job_id stored; /* The store has been searched below this job. */

    int64_t next; /* The trials below this index have been looked at. */
    json_t *indices;
};

static uint64_t hash_job(const char *tag, int64_t batch, int64_t number)
{
    const int64_t id[] = {batch, number};
    return hash_bytes(hash_text(HASH_SEED, tag), id, sizeof id);
}

static void put_job(json_t *entry, const struct batch *batch, int64_t number)
{
    put_int(entry, "batch", batch->record.id);
    put_int(entry, "number", number);
}

void finished_mark(json_t *entry, struct batch *batch, int64_t number)
{
    if (!batch_detail(batch)->trials || batch->removed)
        return;
    put_bool(entry, "trial", true);
    put_int(entry, "settings", hash_job_settings(batch, number));
    put_job(entry, batch, number);
}

void finished_retract(struct batch *batch, int64_t number)
{
    if (batch->kind != BATCH_SWEEP || job_count_in(batch->counts, FINISHED_STATES) == 0)
        return;
    json_t *entry = json_object();
    put_bool(entry, "retract", true);
    put_job(entry, batch, number);
    history_append(batch->owner->home->user, batch_history_key(batch),
                   store_tag(batch->owner->store), entry);
    json_decref(entry);
}

/* Returns the hash of the parameters. */
static uint64_t note_pairs(struct finished_search *search, json_t *params)
{
    const char *name;
    json_t *value;
    json_object_foreach (params, name, value)
        map_put(&search->pairs, hash_pair(name, text_of(value)), search);
    return hash_params(params);
}

static void read_entry(struct finished_search *search, const json_t *entry, const char *tag)
{
    int64_t batch = get_int(entry, "batch");
    uint64_t job = hash_job(tag, batch, get_int(entry, "number"));
    if (get_bool(entry, "retract"))
        map_put(&search->retracted, job, (void *)(uintptr_t)(search->count + 1));
    if (!get_bool(entry, "trial"))
        return;
    uint64_t params = note_pairs(search, get(entry, "params"));
    if (batch && get_int(entry, "settings") == search->settings)
        APPEND(search->marks, search->count) = (struct mark){params, job, hash_job(tag, batch, 0)};
    else if (!batch && streq(tag, store_tag(search->batch->owner->store)))
        search->has_own_bare_marks = true;
    else if (!batch)
        map_put(&search->finished, params, search);
}

static bool is_retracted(const struct finished_search *search, uint64_t key, size_t mark)
{
    return (uintptr_t)map_get(&search->retracted, key) > mark + 1;
}

static bool search_history(struct finished_search *search, const struct slice *slice)
{
    while (search->history && slice_has_time(slice)) {
        const json_t *entry = history_next(search->history);
        if (entry) {
            read_entry(search, entry, history_tag(search->history));
        } else {
            history_close(search->history);
            search->history = NULL;
        }
    }
    for (; !search->history && search->weighed < search->count && slice_has_time(slice);
         search->weighed++) {
        const struct mark *mark = &search->marks[search->weighed];
        if (!is_retracted(search, mark->job, search->weighed) &&
            !is_retracted(search, mark->batch, search->weighed))
            map_put(&search->finished, mark->params, search);
    }
    return !search->history && search->weighed == search->count;
}

static void add_stored(struct job *job, void *data)
{
    struct finished_search *search = data;
    json_t *params = batch_params(job->batch, job->record.id.number);
    map_put(&search->finished, note_pairs(search, params), search);
    json_decref(params);
}

/* Returns NULL unless the batch is a sweep of the same command and settings. */
static struct batch *open_if_alike(const struct finished_search *search, int64_t id)
{
    struct jobs *jobs = search->batch->owner;
    struct batch_record record;
    if (!store_read_batch(jobs->store, id, &record) || record.lone)
        return NULL;
    struct batch *batch = batch_open(jobs, id);
    const struct batch_detail *detail = batch->kind == BATCH_SWEEP ? batch_detail(batch) : NULL;
    return detail && detail->trials && detail->history_key == search->history_key &&
                   hash_settings(&batch->base.request, detail->trials) == search->settings
               ? batch
               : NULL;
}

/* A bare mark does not tell a trial's settings, or whether it was removed. Our own store does. */
static bool search_store(struct finished_search *search, const struct slice *slice)
{
    struct job_id *at = &search->stored;
    while (search->has_own_bare_marks && slice_has_time(slice)) {
        struct batch *batch = open_if_alike(search, at->batch);
        struct selection finished = {.states = FINISHED_STATES, .next = at->number};
        if (batch && !selection_each(batch, &finished, slice, add_stored, search)) {
            at->number = finished.next;
            return false;
        }
        *at = (struct job_id){store_next_batch(search->batch->owner->store, at->batch, 0)};
        search->has_own_bare_marks = at->batch != 0;
    }
    return !search->has_own_bare_marks;
}

/* Returns 0 if the trial has finished. Otherwise none has, up to the index that it returns. */
static int64_t unfinished_until(const struct finished_search *search, int64_t index)
{
    json_t *params = trials_params(search->trials, index);
    int64_t until = map_get(&search->finished, hash_params(params)) ? 0 : index + 1;
    size_t count;
    const struct axis *axes = trials_axes(search->trials, &count);
    for (size_t i = 0; until && i < count; i++) {
        const char *name = axis_name(&axes[i], 0);
        if (get(params, name) && !map_get(&search->pairs, hash_pair(name, get_text(params, name))))
            until = MAX(until, trials_next_change(search->trials, index, &axes[i]));
    }
    json_decref(params);
    return until;
}

static bool search_trials(struct finished_search *search, const struct slice *slice)
{
    /* A setting that is ranked by its mean needs all of its trials in one batch. */
    int64_t step =
        search->batch->base.request.objective.metric ? trials_repeats(search->trials) : 1;
    while (search->finished.count > 0 && search->next < trials_count(search->trials)) {
        if (!slice_has_time(slice))
            return false;
        int64_t until = unfinished_until(search, search->next);
        if (until)
            search->next = (until + step - 1) / step * step;
        else if (++search->next % step == 0)
            for (int64_t index = search->next - step; index < search->next; index++)
                json_array_append_new(search->indices, json_integer(index));
    }
    return true;
}

struct finished_search *finished_search_create(const struct batch *batch,
                                               const struct trials *trials, uint64_t history_key)
{
    struct finished_search *search = xcalloc(1, sizeof *search);
    *search = (struct finished_search){
        .batch = batch,
        .trials = trials,
        .history_key = history_key,
        .settings = hash_settings(&batch->base.request, trials),
        .history = history_open(batch->owner->home->user, history_key, SIZE_MAX),
        .indices = json_array(),
    };
    return search;
}

void finished_search_destroy(struct finished_search *search)
{
    if (!search)
        return;
    history_close(search->history);
    free(search->marks);
    map_free(&search->retracted);
    map_free(&search->finished);
    map_free(&search->pairs);
    json_decref(search->indices);
    free(search);
}

json_t *finished_search_run(struct finished_search *search, const struct slice *slice)
{
    return search_history(search, slice) && search_store(search, slice) &&
                   search_trials(search, slice)
               ? search->indices
               : NULL;
}
