#include "daemon/dispatch/pruning.h"

#include <math.h>

#include "base/alloc.h"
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

/* The store has the values from before a restart, or before a finished sweep was retried. */
static struct halving *load_rungs(struct batch *batch)
{
    struct rungs rungs = {0};
    rungs_parse(batch->request.rungs, &rungs, NULL);
    struct halving *halving = halving_create(batch->request.stop_early.maximize, rungs.factor);
    for (int64_t number = 1; number <= batch->last_row; number++) {
        struct job *job = job_open(batch, number);
        for (size_t i = 0; i < job->record.attempt_count; i++)
            report(halving, number, job->record.attempts[i].rungs,
                   job->record.attempts[i].first_rung);
        job_close(job);
    }
    return halving;
}

bool pruning_report(struct pruning *pruning, struct batch *batch, int64_t number,
                    const json_t *rungs, size_t first)
{
    struct halving *halving = map_get(&pruning->by_batch, batch->record.id);
    if (!halving)
        map_put(&pruning->by_batch, batch->record.id, halving = load_rungs(batch));
    return report(halving, number, rungs, first);
}

void pruning_close(struct pruning *pruning, int64_t batch)
{
    halving_destroy(map_get(&pruning->by_batch, batch));
    map_remove(&pruning->by_batch, batch);
}

/* This reads the records and keeps no count, so it works after a restart and after a retry. */
void pruning_check_first_trials(struct batch *batch, int64_t ended)
{
    int64_t needed = batch_first_trials(batch);
    int64_t last = MIN(batch->cluster ? MOST_FIRST_TRIALS_SEEN : needed, batch->last_row);
    if (batch->kind != BATCH_SWEEP || ended > last || batch->counts[JOB_FAILED] < needed ||
        batch->counts[JOB_DONE] > 0)
        return;
    int64_t number = 0, failures = 0;
    for (bool all_failed = true; all_failed && failures < needed && number < last;) {
        struct job *job = job_open(batch, ++number);
        const struct attempt_record *attempt = job_last_attempt(&job->record);
        bool failed = job->record.state == JOB_FAILED && (!attempt || attempt_was_quick(attempt));
        failures += failed;
        all_failed = failed || (job->record.state == JOB_QUEUED && !attempt);
        job_close(job);
    }
    if (failures == needed && ended <= number)
        batch_halt(batch);
}
