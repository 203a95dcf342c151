#include "daemon/attempts/ending.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/attempts/durations.h"
#include "daemon/attempts/elastic.h"
#include "daemon/attempts/foreground.h"
#include "daemon/jobs/paths.h"
#include "daemon/loop/log.h"
#include "ledger/ledger.h"
#include "sched/outcome.h"
#include "sched/sharing.h"

static void release(struct attempt *attempt, bool keeper_leaving)
{
    struct attempts *attempts = attempt->owner;
    struct keeper_link *keeper = attempt->keeper;
    attempt_destroy(attempt);
    if (!keeper_unassign(keeper, keeper_leaving))
        attempts_drop_keeper(attempts, keeper);
}

static struct verdict judge(const struct attempt *attempt, const struct outcome *outcome,
                            const struct sharing_result *sharing)
{
    const struct job *job = attempt->job;
    const struct machine *machine = attempt->owner->machine;
    struct attempt_end end = {
        .outcome = outcome,
        .requested = attempt_record(attempt)->live.stop,
        .has_retries = job->record.retries < job_revision(job)->request.retries,
        .foreground = job->batch->kind == BATCH_RUN,
        .is_auto = attempt->active.lease.kind == LEASE_AUTO,
        .was_misled = job_was_misled(&job->record),
        .may_have_slowed = sharing->may_have_slowed,
    };
    gpuset_each (g, attempt->active.lease.gpus)
        end.capacity = machine->states[g].capacity;
    gpuset_each (g, job_revision(job)->demand.allowed_gpus)
        if (!machine_problem(machine, g))
            end.largest_capacity = MAX(end.largest_capacity, machine->states[g].capacity);
    return sched_judge_attempt(&end);
}

static void record_outcome(struct attempt_record *record, const struct outcome *outcome)
{
    record->ended = MAX(outcome->ended, record->started);
    record->exit_code = outcome->exit_code;
    record->signal = outcome->signal;
    record->message = outcome->message ? xstrdup(outcome->message) : NULL;
    record->gpu_mem_peak = outcome->gpu_mem_peak;
    record->refusals = outcome->refusals;
    record->card_refusals = outcome->card_refusals;
    record->refused_need = outcome->refused_need;
    record->misled = outcome->misled;
    record->escaped |= outcome->escaped;
    if (outcome->metrics) {
        json_decref(record->metrics);
        record->metrics = json_incref(outcome->metrics);
    }
}

/* Unless the keeper was given the reason for its stop, that is added to the log here. */
static void explain_restart(struct attempt *attempt, const char *note)
{
    struct attempt_record *record = attempt_record(attempt);
    const struct job *job = attempt->job;
    free(record->message);
    record->message = xstrdup(note);
    if (job->batch->kind == BATCH_RUN)
        return;
    char *path = job_log(job->batch->owner, job->record.id, job->record.attempt_count);
    char *line = xasprintf("berth: %s\n", note);
    int fd = create_file(path, O_APPEND, NULL);
    if (fd >= 0)
        write_all(fd, line, strlen(line));
    close_fd(&fd);
    free(line);
    free(path);
}

static void record_sharing(struct attempt *attempt, const struct sharing_result *sharing,
                           const struct verdict *verdict)
{
    struct attempt_record *record = attempt_record(attempt);
    record->crowded = verdict->crowded;
    record->gpu_seconds = sharing->gpu_seconds;
    record->seconds_alone = sharing->measured ? sharing->seconds_alone : 0;
    if (verdict->crowded)
        explain_restart(attempt, "sharing its GPU may have made it miss its time limit, so it is "
                                 "queued again to run alone, with no retry spent");
    else if (attempt->stop_note && verdict->state == JOB_QUEUED &&
             !(record->message && streq(record->message, attempt->stop_note)))
        explain_restart(attempt, attempt->stop_note);
}

static void post_summary(const struct attempt *attempt, enum job_state state, bool timed_out)
{
    struct event event = {EVENT_ATTEMPT_ENDED, attempt->job->record.id,
                          .ended = {state, .optional_workspace = attempt->optional_workspace}};
    if (attempt->active.lease.kind == LEASE_AUTO) {
        event.ended.was_auto = true;
        event.ended.measurement = elastic_measurement(attempt);
        event.ended.has_duration =
            (state == JOB_DONE || timed_out) &&
            sched_duration_record(&attempt->active, !timed_out, &event.ended.duration);
        if (!attempt->ledger)
            event.ended.measurement.needs.bytes =
                MAX((uint64_t)attempt_record(attempt)->gpu_mem_peak.value, attempt->active.peak);
    }
    loop_post(attempt->owner->loop, event);
}

/* A `berth run` inside a job ends with that job's tree, but a queued job has a tree of its own. */
static bool stop_queued_inside(const struct attempt *parent)
{
    bool found = false;
    attempts_each (attempt, parent->owner)
        if (attempt_is_queued_inside(attempt, parent)) {
            attempt_stop(attempt, STOP_INTERRUPT);
            found = true;
        }
    return found;
}

/* attempt_end_lost() passes NULL for the outcome. */
void attempt_end(struct attempt *attempt, const struct outcome *outcome)
{
    struct attempts *attempts = attempt->owner;
    struct attempt_record *record = attempt_record(attempt);
    const struct lease *lease = &attempt->active.lease;
    struct sharing_result sharing = {0};
    if (lease->kind == LEASE_AUTO) {
        progress_account(&attempt->active.progress, clock_steady());
        sharing = sched_sharing_result(&attempt->active);
    }
    struct verdict verdict = judge(attempt, outcome, &sharing);
    if (outcome) {
        job_note_rungs(attempt->job, outcome->rungs, outcome->first_rung);
        record_outcome(record, outcome);
    }
    record_sharing(attempt, &sharing, &verdict);
    record_free(live_fields, &record->live);
    if (lease->kind == LEASE_AUTO)
        record->gpu_mem = present_int(lease->bytes);
    if (attempt->load_samples)
        record->utilization = present_int(attempt->needs.load);

    attempt->active.ending = true;
    elastic_conclude(attempt);
    post_summary(attempt, verdict.state, outcome && outcome->stopped == STOP_TIMEOUT);
    attempts_note_run_time(attempt, verdict.state);
    attempts_note_duration(attempt);
    if (!attempt->ledger || ledger_was_charged(attempt->ledger))
        accounts_await_memory(attempts, lease->gpus);

    job_conclude(attempt->job, &verdict);
    /* The jobs inside still charge the keeper's ledger, so no later job may be given it. */
    release(attempt, stop_queued_inside(attempt) || !outcome || outcome->leaving);
}

void attempt_end_lost(struct attempt *attempt, const char *cause)
{
    struct attempt_record *record = attempt_record(attempt);
    record->ended = attempt->keeper->this_boot
                        ? record->started + (clock_steady() - record->live.since)
                        : MAX(clock_wall(), record->started);
    record->message = xstrdup(cause);
    attempt_end(attempt, NULL);
}

static void take_back(struct attempt *attempt)
{
    bool cancelled = attempt_record(attempt)->live.stop == STOP_CANCEL;
    job_remove_attempt(attempt->job);
    job_apply(attempt->job, cancelled ? ON_STOPPED_TO_CANCEL : ON_NEVER_STARTED, REASON_NONE);
    release(attempt, false);
}

void attempt_end_encoded(struct attempt *attempt, const json_t *encoded)
{
    struct outcome outcome = {0};
    struct error err;
    if (outcome_decode(encoded, &outcome, &err) < 0) {
        fail(&err, "berth cannot read the outcome from its keeper, because %s; see the job's log",
             err.text);
        daemon_log("job %s is lost: %s", job_id_format(attempt->job->record.id).text, err.text);
        attempt_end_lost(attempt, err.text);
        return;
    }
    if (outcome.outage && outcome.message) {
        keepers_note_storage_problem(attempt->owner->keepers, outcome.message);
        take_back(attempt);
    } else {
        attempt_end(attempt, &outcome);
    }
    record_free(outcome_fields, &outcome);
}

void attempt_undo(struct attempt *attempt)
{
    if (!attempt->keeper->inherited && !attempt->keeper->foreground)
        keepers_note_problem(attempt->owner->keepers,
                             "a keeper ended before it could start its job");
    take_back(attempt);
}
