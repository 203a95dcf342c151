#include "daemon/jobs/bulk.h"

#include <string.h>

#include "base/alloc.h"
#include "daemon/jobs/changes.h"

static bool matches(struct selection selection, enum job_state state, enum job_reason reason)
{
    return job_state_in(state, selection.states) &&
           (!selection.reasons || selection.reasons & 1U << reason);
}

bool selection_has_rowless(const struct batch *batch, struct selection selection)
{
    return !selection.number && batch->rowless > 0 &&
           matches(selection, batch->record.rest, batch->record.rest_reason);
}

void selection_each(struct batch *batch, struct selection selection,
                    void (*visit)(struct job *job, void *data), void *data)
{
    struct job_id next = {batch->record.id, selection.number};
    for (; selection.number
               ? next.number == selection.number
               : (next.number = store_next_job(batch->owner->store, next, selection.states)) >= 0;
         next.number++) {
        struct job *job = job_open(batch, next.number);
        if (matches(selection, job->record.state, job->record.reason))
            visit(job, data);
        job_close(job);
    }
}

static void note_change(struct batch *batch)
{
    changes_note(batch->owner, (struct job_id){batch->record.id});
    batch_mark_changed(batch);
    loop_set_reschedule(batch->owner->loop, true);
}

static void evict_rowless(struct batch *batch)
{
    revisions_each (revision, batch)
        list_each (job, &revision->queued, struct job, queued_link) {
            if (job->has_row)
                continue;
            batch->cursor = MIN(batch->cursor, job->record.id.number);
            job_evict(job);
            job_close(job);
        }
}

static enum job_reason reason_of(enum job_event event)
{
    return event == ON_DEPENDENCY_FAILED ? REASON_DEPENDENCY : REASON_NONE;
}

int64_t batch_apply_to_rowless(struct batch *batch, enum job_event event)
{
    enum job_state state = job_transitions[event].to;
    if (batch->rowless == 0 || !job_state_in(batch->record.rest, job_transitions[event].from))
        return 0;
    evict_rowless(batch);
    batch->counts[batch->record.rest] -= batch->rowless;
    batch->counts[state] += batch->rowless;
    batch->owner->changes_for_heads += batch->for_head;
    batch->record.rest = state;
    batch->record.rest_reason = reason_of(event);
    store_update_batch(batch->owner->store, &batch->record);
    note_change(batch);
    if (job_state_is_final(state))
        batch_mark_dependents(batch, 0);
    return batch->rowless;
}

struct application {
    enum job_event event;
    int64_t count;
};

static void apply_to_one(struct job *job, void *data)
{
    struct application *application = data;
    application->count += job_apply(job, application->event, reason_of(application->event));
}

int64_t batch_apply_to(struct batch *batch, enum job_event event, struct selection selection)
{
    struct application application = {event};
    selection.states &= job_transitions[event].from;
    if (event == ON_RETRY) {
        batch->record.ready = false; /* Its dependencies may have been retried too. */
        batch_mark_changed(batch);
    }
    if (selection_has_rowless(batch, selection))
        application.count = batch_apply_to_rowless(batch, event);
    selection_each(batch, selection, apply_to_one, &application);
    return application.count;
}

int64_t batch_apply(struct batch *batch, enum job_event event)
{
    return batch_apply_to(batch, event, (struct selection){.states = JOB_STATES_ALL});
}

void batch_set_rest_revision(struct batch *batch, const struct revision *revision)
{
    evict_rowless(batch);
    batch->record.rest_revision = revision->number;
    store_update_batch(batch->owner->store, &batch->record);
    note_change(batch);
}

static void resize(struct batch *batch, int64_t size)
{
    batch->record.size = size;
    batch->cursor = MIN(batch->cursor, size + 1);
    store_resize_batch(batch->owner->store, &batch->record);
    memset(batch->counts, 0, sizeof batch->counts);
    batch->last_row = store_count_jobs(batch->owner->store, batch->record.id, batch->counts);
    batch_count_rowless(batch);
    note_change(batch);
    batch_mark_dependents(batch, 0);
}

void batch_truncate(struct batch *batch, int64_t size)
{
    if (size >= batch->record.size)
        return;
    revisions_each (revision, batch)
        list_each (job, &revision->queued, struct job, queued_link)
            if (job->record.id.number > size) {
                job_evict(job);
                job_close(job);
            }
    resize(batch, size);
}

void batch_extend(struct batch *batch, int64_t size)
{
    if (size <= batch->record.size)
        return;
    if (batch->rowless == 0) {
        batch->record.rest = JOB_QUEUED;
        batch->record.rest_reason = REASON_NONE;
        batch_set_rest_revision(batch, &batch->base);
    }
    resize(batch, size);
}

void batch_halt(struct batch *batch)
{
    if (batch_apply(batch, ON_HOLD) > 0)
        batch_set_halted(batch, true);
}
