#include "daemon/dispatch/pruning.h"

#include <math.h>

#include "base/alloc.h"
#include "daemon/jobs/best.h"
#include "daemon/jobs/bulk.h"
#include "sweep/halving.h"

/* The first trials are looked for among this many, as some may still wait on busy machines. */
enum { MOST_FIRST_TRIALS_SEEN = 1000 };

/* A log file may bring several rungs at once. One that no other trial has reached clears nobody. */
static bool report(struct halving *halving, int64_t number, const json_t *rungs, size_t first)
{
    bool behind = false;
    for (size_t i = 0; i < json_array_size(rungs); i++) {
        const json_t *value = json_array_get(rungs, i);
        bool loses = halving_report(halving, number, first + i,
                                    json_is_number(value) ? json_number_value(value) : NAN);
        behind = loses || (behind && halving_trials_at(halving, first + i) == 1);
    }
    return behind;
}

/* With --mean-over, a trial competes only with those that have the same seed. */
struct contests {
    struct halving **by_repeat; /* It grows as far as trials have come. */
    size_t count;
    int64_t loaded, stored; /* It has read so many of the jobs that the store had at first. */
};

static struct halving *halving_of(struct contests *contests, struct batch *batch, int64_t number)
{
    size_t repeat = batch_trial(batch, number) % batch_repeats(batch);
    while (contests->count <= repeat)
        APPEND(contests->by_repeat, contests->count) = NULL;
    if (!contests->by_repeat[repeat]) {
        struct rungs rungs = {0};
        rungs_parse(batch->base.request.rungs, &rungs, NULL);
        contests->by_repeat[repeat] =
            halving_create(batch->base.request.stop_early.maximize, rungs.factor);
    }
    return contests->by_repeat[repeat];
}

/* The store has the values from before a restart, or before a finished sweep was retried. */
static void load_rungs(struct contests *contests, struct batch *batch)
{
    struct slice slice = slice_begin_long();
    while (contests->loaded < contests->stored && slice_has_time(&slice)) {
        int64_t number = ++contests->loaded;
        struct job *job = job_open(batch, number);
        for (size_t i = 0; i < job->record.attempt_count; i++)
            report(halving_of(contests, batch, number), number, job->record.attempts[i].rungs,
                   job->record.attempts[i].first_rung);
        job_close(job);
    }
}

/* Thousands of earlier trials are read over several reports. No trial is stopped until then. */
bool pruning_report(struct pruning *pruning, struct batch *batch, int64_t number,
                    const json_t *rungs, size_t first)
{
    struct contests *contests = map_get(&pruning->by_batch, batch->record.id);
    if (!contests) {
        map_put(&pruning->by_batch, batch->record.id, contests = xcalloc(1, sizeof *contests));
        contests->stored = batch->last_row;
    }
    if (contests->loaded < contests->stored)
        load_rungs(contests, batch);
    return report(halving_of(contests, batch, number), number, rungs, first) &&
           contests->loaded == contests->stored;
}

void pruning_close(struct pruning *pruning, int64_t batch)
{
    struct contests *contests = map_get(&pruning->by_batch, batch);
    if (!contests)
        return;
    for (size_t i = 0; i < contests->count; i++)
        halving_destroy(contests->by_repeat[i]);
    free(contests->by_repeat);
    free(contests);
    map_remove(&pruning->by_batch, batch);
}

/* A search can learn nothing from a trial that does not report its metric. */
static bool is_broken(const struct job *job)
{
    const struct request *request = &job->batch->base.request;
    const struct attempt_record *attempt = job_last_attempt(&job->record);
    if (job->record.state == JOB_DONE)
        return request->optimize && !get(job_metrics(&job->record), request->objective.metric);
    return job->record.state == JOB_FAILED && (!attempt || attempt_was_quick(attempt));
}

/* This reads the records and keeps no count, so it works after a restart and after a retry. */
void pruning_check_first_trials(struct batch *batch, int64_t ended)
{
    int64_t needed = batch_first_trials(batch);
    int64_t last = MIN(batch->cluster ? MOST_FIRST_TRIALS_SEEN : needed, batch->last_row);
    if (batch->kind != BATCH_SWEEP || ended > last ||
        batch->counts[JOB_FAILED] + batch->counts[JOB_DONE] < needed ||
        (batch->base.request.optimize ? best_exists(batch) : batch->counts[JOB_DONE] > 0))
        return;
    int64_t number = 0, failures = 0;
    for (bool all_failed = true; all_failed && failures < needed && number < last;) {
        struct job *job = job_open(batch, ++number);
        bool failed = is_broken(job);
        failures += failed;
        all_failed = failed || (job->record.state == JOB_QUEUED && job->record.attempt_count == 0);
        job_close(job);
    }
    if (failures == needed && ended <= number)
        batch_halt(batch);
}
