#include "daemon/jobs/score.h"

#include <float.h>
#include <math.h>

#include "base/alloc.h"
#include "sweep/halving.h"

gpuset faulty_gpus(const struct machine *machine)
{
    gpuset faulty = 0;
    gpuset_each (g, machine->present)
        faulty |= machine_problem(machine, g) ? gpuset_of(g) : 0;
    return faulty;
}

static bool failed_by_itself(const struct job *job)
{
    struct machine *machine = job->batch->owner->machine;
    const struct attempt_record *last = job_last_attempt(&job->record);
    enum job_reason reason = job->record.reason;
    if (reason != REASON_EXIT && reason != REASON_SIGNAL && reason != REASON_GPU_MEMORY &&
        reason != REASON_TIMEOUT)
        return false;
    return !last || last->machine ||
           !(machine_set_from_json(machine, last->gpu_uuids) & faulty_gpus(machine));
}

static double as_loss(double value, const struct objective *objective)
{
    return objective->maximize ? -value : value;
}

/* A pruned trial is judged where it was stopped, since it may never reach the search's metric. */
static enum tpe_status add_pruned(struct score *score, const struct job *job)
{
    const struct attempt_record *last = job_last_attempt(&job->record);
    size_t rungs = last ? json_array_size(last->rungs) : 0;
    const json_t *value = rungs ? json_array_get(last->rungs, rungs - 1) : NULL;
    if (!json_is_number(value))
        return value ? TPE_FAILED : TPE_UNKNOWN;
    score->rung_sum += last->first_rung + rungs;
    score->pruned_loss_sum +=
        as_loss(json_number_value(value), &job->batch->base.request.stop_early);
    return TPE_PRUNED;
}

void score_add(struct score *score, const struct job *job, const struct objective *objective)
{
    enum job_state state = job->record.state;
    const json_t *stats = get(job_metrics(&job->record), objective->metric);
    const json_t *best =
        get(stats, "last") ? get(stats, objective->maximize ? "max" : "min") : NULL;
    enum tpe_status status = !job_state_is_final(state) ? TPE_RUNNING
                             : state == JOB_PRUNED      ? add_pruned(score, job)
                             : state == JOB_DONE        ? (best ? TPE_DONE : TPE_FAILED)
                             : failed_by_itself(job)    ? TPE_FAILED
                                                        : TPE_UNKNOWN;
    score->counts[status]++;
    score->silent += state == JOB_DONE && !stats;
    if (best && (status == TPE_DONE || status == TPE_PRUNED)) {
        score->valued++;
        score->value_sum += json_number_value(best);
    }
    if (status == TPE_DONE)
        score->done_loss_sum += as_loss(json_number_value(best), objective);
}

bool setting_is_unfinished(struct batch *batch, int64_t first)
{
    int64_t counts[JOB_STATE_COUNT];
    batch_count(batch, first + batch_repeats(batch) - 1, counts);
    return job_count_in(counts, JOB_STATES_UNFINISHED) > 0;
}

struct score score_setting(struct batch *batch, int64_t first)
{
    struct score score = {0};
    for (int64_t number = first; number < first + batch_repeats(batch); number++) {
        struct job *job = job_open(batch, number);
        score_add(&score, job, &batch->base.request.objective);
        job_close(job);
    }
    return score;
}

static double mean(double sum, int64_t count)
{
    return fmin(fmax(sum / count, -DBL_MAX), DBL_MAX);
}

struct tpe_result score_result(const struct score *score)
{
    int64_t done = score->counts[TPE_DONE], pruned = score->counts[TPE_PRUNED];
    if (score->counts[TPE_FAILED] || score->counts[TPE_RUNNING])
        return (struct tpe_result){score->counts[TPE_RUNNING] ? TPE_RUNNING : TPE_FAILED};
    if (pruned)
        return (struct tpe_result){TPE_PRUNED, mean(score->pruned_loss_sum, pruned),
                                   (score->rung_sum + done * HALVING_MAX_RUNGS) / (pruned + done)};
    return done ? (struct tpe_result){TPE_DONE, mean(score->done_loss_sum, done)}
                : (struct tpe_result){TPE_UNKNOWN};
}

double score_value(const struct score *score)
{
    int64_t trials = 0;
    for (size_t status = 0; status < LENGTH(score->counts); status++)
        trials += score->counts[status];
    return trials > 0 && score->valued == trials ? mean(score->value_sum, trials) : NAN;
}
