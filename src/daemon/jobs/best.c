#include "daemon/jobs/best.h"

#include <math.h>

#include "base/alloc.h"
#include "daemon/jobs/bulk.h"
#include "sweep/number.h"

/*
 * The best is stored among the batch's values, under a key that no job or setting has. While it is
 * sought again, another key has the number of the "next" job to look at.
 */
enum { BEST_KEY = -1, RECOUNT_KEY = -2 };

int target_parse(const char *text, double *target, struct error *err)
{
    struct number number;
    const char *end = number_scan(text, &number);
    if (!end || *end)
        return refuse(err, "--target needs a number, such as 0.97, not '%.80s'", text);
    *target = number.value;
    return 0;
}

json_t *best_read(const struct batch *batch)
{
    return batch->base.request.objective.metric ? batch_stored(batch, BEST_KEY) : NULL;
}

bool best_exists(const struct batch *batch)
{
    json_t *best = best_read(batch);
    bool exists = best != NULL;
    json_decref(best);
    return exists;
}

static bool is_better(const struct batch *batch, double value, double other)
{
    return batch->base.request.objective.maximize ? value > other : value < other;
}

/* Of settings that tie, the earlier is the best, as in the results. */
static void keep_if_best(struct batch *batch, int64_t first, const struct score *score)
{
    double value = score_value(score);
    if (isnan(value))
        return;
    json_t *best = best_read(batch);
    double old = get_real(best, "value");
    if (!best || is_better(batch, value, old) ||
        (value == old && first < get_int(best, "number"))) {
        json_t *better = json_pack("{sIsIsfso}", "number", (json_int_t)first, "trials",
                                   (json_int_t)score->valued, "value", value, "params",
                                   batch_params(batch, first));
        store_write_values(batch->owner->store, batch->record.id, BEST_KEY, better);
        json_decref(better);
    }
    json_decref(best);
}

/* The settings that have begun run to their end, so that each has its whole mean. */
static void drop_unstarted(struct batch *batch, int64_t reached)
{
    int64_t last = store_last_started(batch->owner->store, batch->record.id);
    int64_t size = (batch_setting(batch, last) + 1) * batch_repeats(batch);
    if (size >= batch->record.size)
        return;
    batch_warn(batch, xasprintf("%s has reached the target of %s, so the sweep ends with %s",
                                job_id_format((struct job_id){batch->record.id, reached}).text,
                                batch->base.request.target,
                                job_id_format((struct job_id){batch->record.id, size}).text));
    batch_truncate(batch, size);
}

void best_offer(struct batch *batch, int64_t first, const struct score *score)
{
    double value = score_value(score), target;
    keep_if_best(batch, first, score);
    if (batch->base.request.target &&
        target_parse(batch->base.request.target, &target, NULL) == 0 &&
        (value == target || is_better(batch, value, target)))
        drop_unstarted(batch, first);
}

/* A negative number ends the recount. */
static void store_recount(const struct batch *batch, int64_t next)
{
    json_t *recount = next < 0 ? NULL : json_pack("{sI}", "next", (json_int_t)next);
    store_write_values(batch->owner->store, batch->record.id, RECOUNT_KEY, recount);
    json_decref(recount);
}

void best_withdraw(const struct job *job)
{
    struct batch *batch = job->batch;
    json_t *best = best_read(batch);
    if (best && get_int(best, "number") == batch_first_of_setting(batch, job->record.id.number)) {
        store_write_values(batch->owner->store, batch->record.id, BEST_KEY, NULL);
        store_recount(batch, 0);
    }
    json_decref(best);
}

bool best_is_due(const struct batch *batch)
{
    json_t *recount =
        batch->base.request.objective.metric ? batch_stored(batch, RECOUNT_KEY) : NULL;
    bool due = recount != NULL;
    json_decref(recount);
    return due;
}

void best_recount(struct batch *batch, const struct slice *slice)
{
    json_t *recount = batch_stored(batch, RECOUNT_KEY);
    int64_t next = get_int(recount, "next");
    unsigned valued = STATE_BIT(JOB_DONE) | STATE_BIT(JOB_PRUNED);
    while ((next = batch_next_row(batch, next, valued)) >= 0 && slice_has_time(slice)) {
        int64_t first = batch_first_of_setting(batch, next);
        struct score score = score_setting(batch, first);
        keep_if_best(batch, first, &score);
        next = first + batch_repeats(batch);
    }
    store_recount(batch, next);
    json_decref(recount);
}
