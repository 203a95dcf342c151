#include "daemon/pruning.h"

#include <math.h>

#include "base/alloc.h"
#include "sweep/halving.h"

enum { FIRST_TRIALS = 4 };
#define AT_ONCE_SECONDS 60

/* Returns whether the trial is behind at the last of them. */
static bool report_rungs(struct batch *batch, const json_t *rungs, size_t first)
{
    if (!batch->halving) {
        bool maximize = false;
        free(halving_parse(batch->request.stop_early, &maximize, NULL));
        batch->halving = halving_create(maximize);
    }
    bool behind = false;
    for (size_t rung = first; rung < MIN(json_array_size(rungs), HALVING_MAX_RUNGS); rung++) {
        const json_t *value = json_array_get(rungs, rung);
        behind = halving_report(batch->halving, rung,
                                json_is_number(value) ? json_number_value(value) : NAN);
    }
    return behind;
}

/* An attempt's record holds the rungs that have been counted, so that the next daemon knows them.
 */
void pruning_report(struct daemon *daemon, struct run *run, const json_t *rungs)
{
    struct batch *batch = run->job->batch;
    json_t *attempt = job_last_attempt(&run->job->record);
    size_t counted = json_array_size(get(attempt, "rungs"));
    if (!batch->request.stop_early || json_array_size(rungs) <= counted)
        return;
    put(attempt, "rungs", json_incref((json_t *)rungs));
    store_write_job(daemon->store, &run->job->record);
    if (report_rungs(batch, rungs, counted) && !run->active.ending)
        run_stop(daemon, run, STOP_PRUNE);
}

void pruning_recall(struct daemon *daemon, struct batch *batch)
{
    for (int64_t number = 1; batch->request.stop_early && number <= batch->last_row; number++) {
        struct job *job = job_open(daemon, batch, number);
        for (size_t i = 0; i < json_array_size(job->record.attempts); i++)
            report_rungs(batch, get(json_array_get(job->record.attempts, i), "rungs"), 0);
        job_close(job);
    }
}

static bool failed_at_once(struct daemon *daemon, struct batch *batch, int64_t number)
{
    struct job *job = job_open(daemon, batch, number);
    const json_t *attempt = job_last_attempt(&job->record);
    bool failed = job->record.state == JOB_FAILED &&
                  get_real(attempt, "ended") - get_real(attempt, "started") <= AT_ONCE_SECONDS;
    job_close(job);
    return failed;
}

/* It reads the records and keeps no count, so it works across a restart, and after a retry. */
void pruning_check_first_trials(struct daemon *daemon, const struct job *job)
{
    struct batch *batch = job->batch;
    if (batch->kind != BATCH_SWEEP || job->record.id.number > FIRST_TRIALS ||
        batch->counts[JOB_FAILED] < FIRST_TRIALS || batch->counts[JOB_DONE] > 0)
        return;
    for (int64_t number = 1; number <= FIRST_TRIALS; number++)
        if (!failed_at_once(daemon, batch, number))
            return;
    batch->halted =
        jobs_change_all(daemon, batch, STATE_BIT(JOB_QUEUED), JOB_HELD, REASON_NONE) > 0;
}
