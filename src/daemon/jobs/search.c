#include "daemon/jobs/search.h"

#include "base/alloc.h"
#include "daemon/jobs/earlier.h"

struct search {
    struct space *space;
    struct tpe *tpe;
    size_t dimensions;
    int64_t untried; /* How many settings the earlier sweeps have left. */
    gpuset faulty;   /* These GPUs were out of service when the results were read. */

    struct lesson *lesson; /* It is NULL once all results have been read. */
    int64_t recalled;      /* How many of its own settings have been read so far. */
};

void search_tell(struct batch *batch, int64_t number, const struct score *score)
{
    int64_t setting = batch_setting(batch, number);
    json_t *stored = batch->search ? batch_stored(batch, setting) : NULL;
    double point[TPE_MAX_DIMENSIONS];
    for (size_t i = 0; stored && i < batch->search->dimensions; i++)
        point[i] = json_number_value(json_array_get(get(stored, "point"), i));
    if (stored)
        tpe_tell(batch->search->tpe, FIRST_OWN_KEY + setting, point, score_result(score));
    json_decref(stored);
}

static int64_t count_drawn(const struct batch *batch)
{
    return store_last_values(batch->owner->store, batch->record.id) + 1;
}

static void search_open(struct batch *batch, const struct trials *trials)
{
    struct search *search = batch->search = xcalloc(1, sizeof *search);
    search->space = space_create(trials);
    const struct tpe_dimension *dimensions = space_dimensions(search->space, &search->dimensions);
    search->tpe = tpe_create(dimensions, search->dimensions);
    search->faulty = faulty_gpus(batch->owner->machine);
    search->untried = INT64_MAX;
    search->lesson = lesson_create(batch, trials, search->space, batch_history_key(batch));
}

bool search_is_opening(const struct batch *batch)
{
    return batch->search && batch->search->lesson;
}

void search_advance(struct batch *batch, const struct slice *slice)
{
    struct search *search = batch->search;
    if (!lesson_teach(search->lesson, search->tpe, slice))
        return;
    for (int64_t drawn = count_drawn(batch); search->recalled < drawn; search->recalled++) {
        if (!slice_has_time(slice))
            return;
        int64_t first = search->recalled * batch_repeats(batch) + 1;
        struct score score = score_setting(batch, first);
        search_tell(batch, first, &score);
    }
    search->untried =
        trials_search_space(batch_detail(batch)->trials) - lesson_counts(search->lesson).taken;
    lesson_destroy(search->lesson);
    search->lesson = NULL;
}

int64_t search_most_jobs(struct batch *batch)
{
    if (!batch->search || batch->search->untried >= batch->record.size / batch_repeats(batch))
        return batch->record.size;
    int64_t least = MAX(count_drawn(batch), 1);
    return MAX(batch->search->untried, least) * batch_repeats(batch);
}

void search_close(struct batch *batch)
{
    if (!batch->search)
        return;
    lesson_destroy(batch->search->lesson);
    tpe_destroy(batch->search->tpe);
    space_destroy(batch->search->space);
    free(batch->search);
    batch->search = NULL;
}

/* If earlier sweeps have used up the space since it was queued, its one setting is a repeat. */
static void propose(struct batch *batch, int64_t number, double *point)
{
    const struct trials *trials = batch_detail(batch)->trials;
    int64_t seed;
    trials_sample_seed(trials, &seed);
    if (tpe_ask(batch->search->tpe, seed, batch_setting(batch, number), point))
        return;
    json_t *params = trials_params(trials, batch_trial(batch, number));
    space_locate(batch->search->space, params, point);
    json_decref(params);
}

static bool make_ready(struct batch *batch)
{
    /* The driver may report a fault only after the trial that it killed has been judged. */
    if (batch->search && faulty_gpus(batch->owner->machine) & ~batch->search->faulty)
        search_close(batch);
    if (!batch->search) {
        struct slice slice = slice_begin();
        search_open(batch, batch_detail(batch)->trials);
        search_advance(batch, &slice);
    }
    if (!search_is_opening(batch))
        return true;
    /* It must rejoin the queue in a later iteration, as this one has made its decisions. */
    task_start(&batch->owner->backlog_task);
    batch_mark_changed(batch);
    return false;
}

static void draw(struct batch *batch, int64_t number)
{
    double point[TPE_MAX_DIMENSIONS];
    propose(batch, number, point);
    json_t *stored =
        json_pack("{sos[]}", "values", space_values(batch->search->space, point), "point");
    for (size_t i = 0; i < batch->search->dimensions; i++)
        json_array_append_new(get(stored, "point"), json_real(point[i]));
    store_write_values(batch->owner->store, batch->record.id, batch_setting(batch, number), stored);
    json_decref(stored);
    search_tell(batch, number, &(struct score){.counts[TPE_RUNNING] = 1});
}

bool search_draw(struct job *job)
{
    struct batch *batch = job->batch;
    if (!batch->base.request.optimize || job->drawn || !batch_detail(batch)->trials)
        return true;
    if (!batch_is_drawn(batch, job->record.id.number)) {
        if (!make_ready(batch))
            return false;
        draw(batch, job->record.id.number);
    }
    job->drawn = true;
    return true;
}
