/*
 * A mark is {"trial": true, "params", "settings", "batch", "number"}, and a retraction is
 * {"retract": true, "batch", "number"}. The first release wrote only "trial" and "params".
 */
#include "daemon/dispatch/finished.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/jobs/trial_hash.h"
#include "daemon/jobs/values.h"
#include "store/history.h"

#define FINISHED_STATES (STATE_BIT(JOB_DONE) | STATE_BIT(JOB_PRUNED))

struct mark {
    uint64_t params, job, batch;
};

struct search {
    const char *tag; /* The tag of our own store. */
    int64_t settings;
    struct mark *marks;
    size_t count;
    struct map retracted; /* For a job or a batch, one more than the marks that came before. */
    struct map finished;  /* The hashes of parameters. */
    bool has_own_bare_marks;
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
    history_append(batch->owner->home->user, batch_detail(batch)->history_key,
                   store_tag(batch->owner->store), entry);
    json_decref(entry);
}

static void read_entry(const json_t *entry, const char *tag, void *data)
{
    struct search *search = data;
    int64_t batch = get_int(entry, "batch");
    uint64_t job = hash_job(tag, batch, get_int(entry, "number"));
    if (get_bool(entry, "retract"))
        map_put(&search->retracted, job, (void *)(uintptr_t)(search->count + 1));
    if (!get_bool(entry, "trial"))
        return;
    uint64_t params = hash_params(get(entry, "params"));
    if (batch && get_int(entry, "settings") == search->settings)
        APPEND(search->marks, search->count) = (struct mark){params, job, hash_job(tag, batch, 0)};
    else if (!batch && streq(tag, search->tag))
        search->has_own_bare_marks = true;
    else if (!batch)
        map_put(&search->finished, params, search);
}

static bool is_retracted(const struct search *search, uint64_t key, size_t mark)
{
    return (uintptr_t)map_get(&search->retracted, key) > mark + 1;
}

/* A bare mark does not tell a trial's settings, or whether it was removed. Our own store does. */
static void search_store(struct search *search, struct jobs *jobs, uint64_t key)
{
    struct batch_record record;
    for (int64_t id = 0; (id = store_next_batch(jobs->store, id, 0));) {
        if (!store_read_batch(jobs->store, id, &record) || record.lone)
            continue;
        struct batch *batch = batch_open(jobs, id);
        const struct batch_detail *detail = batch->kind == BATCH_SWEEP ? batch_detail(batch) : NULL;
        if (!detail || !detail->trials || detail->history_key != key ||
            hash_settings(&batch->base.request, detail->trials) != search->settings)
            continue;
        for (int64_t number = 0;
             (number = store_next_job(jobs->store, (struct job_id){id, number + 1},
                                      FINISHED_STATES)) > 0;) {
            json_t *params = batch_params(batch, number);
            map_put(&search->finished, hash_params(params), search);
            json_decref(params);
        }
    }
}

static bool has_finished(const struct search *search, const struct trials *trials, int64_t index)
{
    json_t *params = trials_params(trials, index);
    bool finished = map_get(&search->finished, hash_params(params)) != NULL;
    json_decref(params);
    return finished;
}

json_t *finished_trials(const struct batch *batch, const struct trials *trials, const char *origin)
{
    struct jobs *jobs = batch->owner;
    struct search search = {store_tag(jobs->store), hash_settings(&batch->base.request, trials)};
    json_t *command = trials_template(trials), *indices = json_array();
    uint64_t key = history_key(command, origin);
    history_read(jobs->home->user, key, SIZE_MAX, read_entry, &search);
    for (size_t i = 0; i < search.count; i++)
        if (!is_retracted(&search, search.marks[i].job, i) &&
            !is_retracted(&search, search.marks[i].batch, i))
            map_put(&search.finished, search.marks[i].params, &search);
    if (search.has_own_bare_marks)
        search_store(&search, jobs, key);

    /* A setting that is ranked by its mean needs all of its trials in one batch. */
    int64_t step = batch->base.request.objective.metric ? trials_repeats(trials) : 1;
    for (int64_t first = 0; search.finished.count > 0 && first < trials_count(trials);
         first += step) {
        int64_t end = first;
        while (end < first + step && has_finished(&search, trials, end))
            end++;
        for (int64_t index = first; end == first + step && index < end; index++)
            json_array_append_new(indices, json_integer(index));
    }
    free(search.marks);
    map_free(&search.retracted);
    map_free(&search.finished);
    json_decref(command);
    return indices;
}
