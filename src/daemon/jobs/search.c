#include "daemon/jobs/search.h"

#include "base/alloc.h"
#include "daemon/jobs/earlier.h"

struct search {
    struct space *space;
    struct tpe *tpe;
    size_t dimensions;
    int64_t untried; /* How many settings the earlier sweeps have left. */
    gpuset faulty;   /* These GPUs were out of service when the results were read. */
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

static void search_open(struct batch *batch, const struct trials *trials)
{
    struct search *search = batch->search = xcalloc(1, sizeof *search);
    search->space = space_create(trials);
    const struct tpe_dimension *dimensions = space_dimensions(search->space, &search->dimensions);
    search->tpe = tpe_create(dimensions, search->dimensions);
    search->faulty = faulty_gpus(batch->owner->machine);
    search->untried =
        trials_search_space(trials) -
        earlier_teach(batch, trials, batch_detail(batch)->history_key, search->tpe).taken;
    int64_t drawn = store_last_values(batch->owner->store, batch->record.id) + 1;
    for (int64_t first = 1; first <= drawn * batch_repeats(batch); first += batch_repeats(batch)) {
        struct score score = score_setting(batch, first);
        search_tell(batch, first, &score);
    }
}

int64_t search_most_jobs(struct batch *batch)
{
    if (!batch->search || batch->search->untried >= batch->record.size / batch_repeats(batch))
        return batch->record.size;
    int64_t drawn = store_last_values(batch->owner->store, batch->record.id) + 1;
    return MAX(batch->search->untried, drawn) * batch_repeats(batch);
}

void search_close(struct batch *batch)
{
    if (!batch->search)
        return;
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

void search_draw(struct job *job)
{
    struct batch *batch = job->batch;
    int64_t number = job->record.id.number;
    if (!batch->base.request.optimize || job->drawn || !batch_detail(batch)->trials)
        return;
    job->drawn = true;
    if (batch_is_drawn(batch, number))
        return;
    /* The driver may report a fault only after the trial that it killed has been judged. */
    if (batch->search && faulty_gpus(batch->owner->machine) & ~batch->search->faulty)
        search_close(batch);
    if (!batch->search)
        search_open(batch, batch_detail(batch)->trials);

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
