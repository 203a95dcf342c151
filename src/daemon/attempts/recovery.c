#include "daemon/attempts/recovery.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/attempts/ending.h"
#include "daemon/attempts/foreground.h"
#include "daemon/jobs/queue.h"

/* The processes are not our children, so we can only poll for their end. */
#define POLL_SECONDS 0.1

#define NO_OUTCOME                                                                                 \
    "its keeper was killed, or the machine went down, before it could record an outcome"

static void start_polling(struct attempt *attempt, void (*check)(struct ev_loop *, ev_timer *, int))
{
    struct ev_loop *ev = attempt->owner->loop->ev;
    ev_timer_stop(ev, &attempt->poll_timer);
    ev_timer_init(&attempt->poll_timer, check, 0, POLL_SECONDS);
    attempt->poll_timer.data = attempt;
    ev_timer_start(ev, &attempt->poll_timer);
}

/* The job keeps its lease, and is shown as running, until the last of its processes has gone. */
static void poll_orphans(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)events;
    struct attempt *attempt = timer->data;
    if (tree_refresh(&attempt->tree) == 0) {
        attempt_end_lost(attempt, NO_OUTCOME);
    } else if (attempt->kill_at == 0) {
        tree_signal(&attempt->tree, SIGTERM);
        attempt->kill_at = clock_steady() + attempt->request.grace;
    } else if (clock_steady() >= attempt->kill_at) {
        tree_signal(&attempt->tree, SIGKILL);
    }
}

static void end_orphans(struct attempt *attempt, const json_t *journal)
{
    const struct keeper_link *keeper = attempt->keeper;
    attempt->active.ending = true;
    attempt->tree = (struct tree){
        .token = xasprintf(LEASE_VARIABLE "=%s", attempt->token),
        .session = keeper->foreground ? 0 : keeper->pid,
        /* If we saw the keeper die, its pid cannot have been reused yet. */
        .session_trusted = !keeper->unconfirmed,
        .since = keeper->birth,
        .helper = xasprintf(HELPER_VARIABLE "=%s", attempt->owner->jobs->home->runtime),
    };
    struct start_record start = {0};
    if (record_decode(start_record_fields, journal, &start, NULL) == 0 && start.leader)
        APPEND(attempt->tree.members, attempt->tree.count) =
            (struct process){.pid = start.leader, .birth = start.birth};
    record_free(start_record_fields, &start);
    start_polling(attempt, poll_orphans);
}

void attempt_settle_from_journal(struct attempt *attempt)
{
    json_t *journal = journal_read(attempt->owner->jobs->home, attempt->keeper->name);
    bool ours = streq(get_text(journal, "token"), attempt->token);
    if (ours && get(journal, "ended"))
        attempt_end_encoded(attempt, journal);
    else if (!attempt->keeper->this_boot) /* A power cut may have lost the record of its start. */
        attempt_end_lost(attempt, NO_OUTCOME);
    else if (journal && !ours)
        attempt_undo(attempt);
    else
        end_orphans(attempt, journal);
    json_decref(journal);
}

/* A keeper whose socket was deleted goes on running. We can only signal it and wait for its end. */
static void poll_keeper(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    struct attempt *attempt = timer->data;
    struct process keeper = {.pid = attempt->keeper->pid, .birth = attempt->keeper->birth};
    if (!process_is_alive(keeper.pid, keeper.birth)) {
        ev_timer_stop(ev, timer);
        attempt_settle_from_journal(attempt);
    } else if (attempt_record(attempt)->live.stop) {
        process_signal(&keeper, SIGTERM);
    }
}

void attempt_lose_keeper(struct attempt *attempt)
{
    if (attempt->keeper->pid > 0 && process_is_alive(attempt->keeper->pid, attempt->keeper->birth))
        start_polling(attempt, poll_keeper);
    else
        attempt_settle_from_journal(attempt);
}

static void restore_lease(struct attempt *attempt)
{
    const struct job *job = attempt->job;
    const struct attempt_record *record = attempt_record(attempt);
    enum lease_kind kind =
        request_lease_kind(&attempt->request, json_array_size(record->gpu_uuids));
    struct active_lease *active = &attempt->active;
    *active = (struct active_lease){
        .lease = {.kind = kind,
                  .gpus = machine_set_from_json(attempt->owner->jobs->machine, record->gpu_uuids),
                  .bytes = record->gpu_mem.value,
                  .cores = record->live.cores,
                  .host_mem = attempt->request.host_mem},
        .submit_order = job_id_key(job->record.id),
        .demand_group = group_key(job_revision(job)),
        .started = record->live.since,
        .allowed = job_revision(job)->demand.allowed_gpus,
        .alone = kind == LEASE_AUTO && job_must_run_alone(job),
        .min_gpu_mem = job->record.min_gpu_mem,
        /* We do not know how its use has gone so far, so its peak may have lasted until now. */
        .spike = {.has_data = true, .high_until = clock_steady() - record->live.since},
        .time_limit = attempt->request.timeout,
        .progress.shared = record->live.shared,
    };
    progress_begin(&active->progress, active->submit_order, active->started, clock_steady());
}

static void adopt(struct attempts *attempts, struct job *job)
{
    const struct batch *batch = job->batch;
    struct attempt *attempt = attempt_create(
        attempts, job,
        (struct active_lease){.started = job_last_attempt(&job->record)->live.since});
    restore_lease(attempt);
    const struct live_record *live = &attempt_record(attempt)->live;
    struct keeper_link *keeper = attempt->keeper =
        keeper_contact(attempts->keepers, &live->keeper, batch->kind == BATCH_RUN);
    keeper_adopt(keeper, job_id_key(job->record.id),
                 attempt->active.lease.gpus && !attempt->request.no_guard);
    attempt->ledger = keeper->ledger;
    if (keeper->foreground)
        foreground_add(attempts, keeper);

    /* An auto lease is claimed once its size has been read from its ledger. */
    json_t *names = attempt_claim_names(attempt, &attempt->active.lease);
    if (attempt->active.lease.kind != LEASE_AUTO && keeper->this_boot)
        claims_hold(&attempt->claims, names);
    json_decref(names);
    if (attempt_record(attempt)->options) /* The last daemon may have died before it sent this. */
        attempt_send_timeout(attempt);
    if (live->stop)
        attempt_send_stop(attempt);
    if (!peer_is_open(&keeper->peer))
        attempt_lose_keeper(attempt);
}

void attempts_recover(struct attempts *attempts, struct batch *batch)
{
    if (batch->kind == BATCH_RUN && batch->counts[JOB_RUNNING] == 0)
        foreground_connect(attempts, batch, &batch_spec(batch)->keeper);
    for (int64_t number = 0; (number = batch_next_row(batch, number, STATE_BIT(JOB_RUNNING))) >= 0;
         number++) {
        struct job *job = job_open(batch, number);
        job_make_resident(job);
        if (job->record.state == JOB_RUNNING && !batch->cluster)
            adopt(attempts, job);
        else
            job_close(job);
    }
}
