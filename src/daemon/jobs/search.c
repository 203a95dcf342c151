#include "daemon/jobs/search.h"

#include "base/alloc.h"
#include "daemon/jobs/earlier.h"

struct search {
    struct space *space;
    struct tpe *tpe;
    size_t dimensions;
    gpuset faulty; /* These GPUs were out of service when the results were read. */
};

static json_t *read_setting(const struct batch *batch, int64_t setting)
{
    return store_read_values(batch->owner->store, batch->record.id, setting);
}

void search_tell(struct batch *batch, int64_t number, const struct score *score)
{
    int64_t setting = batch_setting(batch, number);
    json_t *stored = batch->search ? read_setting(batch, setting) : NULL;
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
    earlier_teach(batch, trials, batch_detail(batch)->history_key, search->tpe);
    int64_t last = store_last_values(batch->owner->store, batch->record.id), first;
    for (int64_t setting = 0; setting <= last; setting++) {
        struct score score = score_setting(batch, setting * trials_repeats(trials) + 1, &first);
        search_tell(batch, first, &score);
    }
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

/* Sweeps that it learns from may have used up the space since it was queued. It then repeats. */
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
    if (!batch->request.optimize || job->drawn || !batch_detail(batch)->trials)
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
