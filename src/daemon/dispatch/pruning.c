#include "daemon/dispatch/pruning.h"

#include <math.h>

#include "base/alloc.h"
#include "sweep/halving.h"

enum { FIRST_TRIALS = 4 };
#define QUICK_FAILURE_SECONDS 60

bool pruning_report(struct pruning *pruning, const struct batch *batch, const json_t *rungs,
                    size_t first)
{
    struct halving *halving = map_get(&pruning->by_batch, batch->record.id);
    if (!halving) {
        bool maximize = false;
        free(halving_parse(batch->request.stop_early, &maximize, NULL));
        map_put(&pruning->by_batch, batch->record.id, halving = halving_create(maximize));
    }
    bool behind = false;
    for (size_t rung = first; rung < MIN(json_array_size(rungs), HALVING_MAX_RUNGS); rung++) {
        const json_t *value = json_array_get(rungs, rung);
        behind =
            halving_report(halving, rung, json_is_number(value) ? json_number_value(value) : NAN);
    }
    return behind;
}

void pruning_recover(struct pruning *pruning, struct batch *batch)
{
    for (int64_t number = 1; batch->request.stop_early && number <= batch->last_row; number++) {
        struct job *job = job_open(batch, number);
        for (size_t i = 0; i < job->record.attempt_count; i++)
            pruning_report(pruning, batch, job->record.attempts[i].rungs, 0);
        job_close(job);
    }
}

void pruning_close(struct pruning *pruning, int64_t batch)
{
    halving_destroy(map_get(&pruning->by_batch, batch));
    map_remove(&pruning->by_batch, batch);
}

static bool failed_quickly(struct batch *batch, int64_t number)
{
    struct job *job = job_open(batch, number);
    const struct attempt_record *attempt = job_last_attempt(&job->record);
    bool failed = job->record.state == JOB_FAILED &&
                  (!attempt || attempt->ended - attempt->started <= QUICK_FAILURE_SECONDS);
    job_close(job);
    return failed;
}

/* This reads the records and keeps no count, so it works after a restart and after a retry. */
void pruning_check_first_trials(struct batch *batch, int64_t number)
{
    if (batch->kind != BATCH_SWEEP || number > FIRST_TRIALS ||
        batch->counts[JOB_FAILED] < FIRST_TRIALS || batch->counts[JOB_DONE] > 0)
        return;
    for (number = 1; number <= FIRST_TRIALS; number++)
        if (!failed_quickly(batch, number))
            return;
    batch_halt(batch);
}
