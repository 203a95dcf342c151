#include "daemon/attempts/attempt.h"

#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/attempts/course.h"
#include "model/edit.h"

#define IDLE_FLAG_SECONDS (30 * 60.0)

static void read_options(struct attempt *attempt)
{
    request_free(&attempt->request);
    request_parse(&attempt->request, job_attempt_options(attempt->job, attempt_record(attempt)),
                  NULL);
    attempt->request.no_guard |= attempt->job->batch->holder != 0;
    attempt->active.time_limit = attempt->request.timeout;
}

struct attempt *attempt_create(struct attempts *attempts, struct job *job,
                               struct active_lease active)
{
    struct attempt *attempt = xcalloc(1, sizeof *attempt);
    attempt->owner = attempts;
    attempt->job = job;
    attempt->active = active;
    read_options(attempt);
    snprintf(attempt->token, sizeof attempt->token, "%s:%s:%zu", store_tag(attempts->jobs->store),
             job_id_format(job->record.id).text, job->record.attempt_count);
    /* Attempts are adopted in the order of their ids, which need not be that of their starts. */
    struct link *after = attempts->running.last;
    while (after && list_item(after, struct attempt, link)->active.started > active.started)
        after = after->previous;
    list_insert(&attempts->running, after, &attempt->link);
    map_put(&attempts->by_job, job_id_key(job->record.id), attempt);
    return attempt;
}

void attempt_destroy(struct attempt *attempt)
{
    struct attempts *attempts = attempt->owner;
    course_close(attempt);
    list_remove(&attempts->running, &attempt->link);
    map_remove(&attempts->by_job, job_id_key(attempt->job->record.id));
    ev_timer_stop(attempts->loop->ev, &attempt->poll_timer);
    tree_free(&attempt->tree);
    claims_hold(&attempt->claims, NULL);
    job_close(attempt->job);
    request_free(&attempt->request);
    free(attempt->stop_note);
    free(attempt);
}

struct attempt *attempt_of_job(const struct attempts *attempts, struct job_id id)
{
    return map_get(&attempts->by_job, job_id_key(id));
}

struct attempt *attempt_of_token(const struct attempts *attempts, const char *token)
{
    if (!token)
        return NULL;
    attempts_each (attempt, attempts)
        if (streq(attempt->token, token))
            return attempt;
    return NULL;
}

struct attempt *attempt_parent(const struct attempt *attempt)
{
    return attempt_of_token(attempt->owner, attempt->job->batch->parent);
}

bool attempt_is_queued_inside(const struct attempt *attempt, const struct attempt *parent)
{
    const struct batch *batch = attempt->job->batch;
    return batch->parent && batch->kind != BATCH_RUN && streq(batch->parent, parent->token);
}

pid_t attempt_root(const struct attempt *attempt)
{
    return attempt->job->batch->holder ? attempt->job->batch->holder : attempt->keeper->pid;
}

json_t *attempt_claim_names(const struct attempt *attempt, const struct lease *lease)
{
    if (attempt->job->batch->parent)
        return json_array();
    return other_daemons_claim_names(&attempt->owner->monitor->others, lease,
                                     attempt->active.submit_order, attempt_root(attempt));
}

_Static_assert(STOP_OTHER == STOP_REQUEUE + 1,
               "a new reason must reach old keepers as one they know");

void attempt_send_stop(struct attempt *attempt)
{
    struct keeper_link *keeper = attempt->keeper;
    enum stop why = attempt_record(attempt)->live.stop;
    json_t *message = message_create("stop");
    put_text(message, "why", stop_names.names[stop_is_requeue(why) ? STOP_RESTART : why]);
    if (stop_is_requeue(why) && !attempt->stop_note)
        attempt->stop_note =
            xstrdup(why == STOP_PREEMPT ? "ended to make room for a job of higher priority, and "
                                          "queued again (--preemptible)"
                                        : "ended and queued again, with 'berth requeue'");
    put_text(message, "note", stop_is_requeue(why) ? attempt->stop_note : NULL);
    attempt->active.runs_again = why == STOP_RESTART || stop_is_requeue(why);
    attempt->active.preempted = why == STOP_PREEMPT;
    peer_send(&keeper->peer, message);
    if (!attempt->active.ending) {
        attempt->active.told_at = clock_steady();
        attempt->active.grace = attempt->request.grace;
    }
    attempt->active.ending = true;
    /* A `berth run` that was stopped with Ctrl-Z would never read the message. */
    if (keeper->pid > 0)
        process_signal(&(struct process){.pid = keeper->pid, .birth = keeper->birth}, SIGCONT);
}

void attempt_stop(struct attempt *attempt, enum stop why)
{
    if (!job_record_request_stop(&attempt->job->record, why))
        return;
    job_store(attempt->job);
    attempt_send_stop(attempt);
}

void attempt_stop_for_now(struct attempt *attempt, enum stop why, char *note)
{
    if (attempt_record(attempt)->live.stop) {
        free(note);
        return;
    }
    attempt->stop_note = note;
    attempt_stop(attempt, why);
}

bool attempt_is_doomed(const struct attempt *attempt)
{
    const struct active_lease *active = &attempt->active;
    return active->ending
               ? !active->runs_again
               : active->time_limit > 0 && clock_steady() >= active->started + active->time_limit;
}

void attempt_set_timeout(struct attempt *attempt, const char *duration)
{
    struct attempt_record *record = attempt_record(attempt);
    json_t *options = options_with_timeout(job_attempt_options(attempt->job, record), duration);
    json_decref(record->options);
    record->options = options;
    read_options(attempt);
    job_store(attempt->job);
    attempt_send_timeout(attempt);
}

void attempt_send_timeout(struct attempt *attempt)
{
    json_t *message = message_create("timeout");
    put_real(message, "seconds", attempt->request.timeout);
    peer_send(&attempt->keeper->peer, message);
}

double idle_flag_seconds(const struct attempt *attempt)
{
    double limit = attempt->request.idle_timeout;
    return limit > 0 ? MIN(limit / 2, IDLE_FLAG_SECONDS) : IDLE_FLAG_SECONDS;
}

double attempt_idle_seconds(const struct attempt *attempt)
{
    if (!attempt->quiet_since || attempt->active.wanted)
        return 0;
    double seconds = clock_steady() - MAX(attempt->quiet_since, attempt->gpu_active_at);
    return seconds >= idle_flag_seconds(attempt) ? seconds : 0;
}

void attempt_note_quiet(struct attempt *attempt, double seconds)
{
    double limit = attempt->request.idle_timeout;
    attempt->quiet_since = seconds > 0 ? clock_steady() - seconds : 0;
    if (attempt->active.lease.gpus)
        monitor_want(attempt->owner->monitor, false);
    if (limit > 0 && attempt_idle_seconds(attempt) >= limit)
        attempt_stop(attempt, STOP_IDLE);
}
