#include "daemon/attempts/attempt.h"

#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define IDLE_FLAG_SECONDS (30 * 60.0)

struct attempt *attempt_create(struct attempts *attempts, struct job *job,
                               struct active_lease active)
{
    struct attempt *attempt = xcalloc(1, sizeof *attempt);
    attempt->owner = attempts;
    attempt->job = job;
    attempt->active = active;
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
    list_remove(&attempts->running, &attempt->link);
    map_remove(&attempts->by_job, job_id_key(attempt->job->record.id));
    ev_timer_stop(attempts->loop->ev, &attempt->poll_timer);
    tree_free(&attempt->tree);
    claims_hold(&attempt->claims, NULL);
    job_close(attempt->job);
    free(attempt->restart_note);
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

_Static_assert(STOP_OTHER == STOP_IDLE + 1, "a new reason must reach old keepers as one they know");

void attempt_send_stop(struct attempt *attempt)
{
    struct keeper_link *keeper = attempt->keeper;
    json_t *message = message_create("stop");
    put_text(message, "why", stop_names.names[attempt_record(attempt)->live.stop]);
    peer_send(&keeper->peer, message);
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

double idle_flag_seconds(const struct batch *batch)
{
    double limit = batch->request.idle_timeout;
    return limit > 0 ? MIN(limit / 2, IDLE_FLAG_SECONDS) : IDLE_FLAG_SECONDS;
}

double attempt_idle_seconds(const struct attempt *attempt)
{
    if (!attempt->quiet_since || attempt->active.wanted)
        return 0;
    double seconds = clock_steady() - MAX(attempt->quiet_since, attempt->gpu_active_at);
    return seconds >= idle_flag_seconds(attempt->job->batch) ? seconds : 0;
}

void attempt_note_quiet(struct attempt *attempt, double seconds)
{
    double limit = attempt->job->batch->request.idle_timeout;
    attempt->quiet_since = seconds > 0 ? clock_steady() - seconds : 0;
    if (attempt->active.lease.gpus)
        monitor_want(attempt->owner->monitor, false);
    if (limit > 0 && attempt_idle_seconds(attempt) >= limit)
        attempt_stop(attempt, STOP_IDLE);
}
