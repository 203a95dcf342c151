#include "daemon/jobs/bulk.h"

#include <string.h>

#include "base/alloc.h"
#include "daemon/jobs/changes.h"
#include "daemon/jobs/dependents.h"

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

bool selection_has(const struct batch *batch, struct selection selection, const struct job *job)
{
    return job->batch == batch &&
           (!selection.number || job->record.id.number == selection.number) &&
           !(selection.except && map_get(selection.except, job->record.id.number)) &&
           matches(selection, job->record.state, job->record.reason);
}

/* A single job need not have a row, but it may have been dropped since it was selected. */
static int64_t next_to_visit(const struct batch *batch, const struct selection *selection)
{
    int64_t number = selection->number;
    if (!number)
        return batch_next_row(batch, selection->next, selection->states);
    return selection->next <= number && number <= batch->record.size ? number : -1;
}

bool selection_each(struct batch *batch, struct selection *selection, const struct slice *slice,
                    void (*visit)(struct job *job, void *data), void *data)
{
    for (int64_t number; (number = next_to_visit(batch, selection)) >= 0;) {
        selection->next = number;
        if (!slice_has_time(slice)) {
            batch_keep_for_next_slice(batch);
            return false;
        }
        selection->next++;
        struct job *job = job_open(batch, number);
        if (selection_has(batch, *selection, job))
            visit(job, data);
        job_close(job);
    }
    selection->next = INT64_MAX;
    return true;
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
        dependents_wake(batch, 0);
    return batch->rowless;
}

struct application {
    enum job_event event;
    struct selection *selection;
};

static void apply_to_one(struct job *job, void *data)
{
    const struct application *application = data;
    application->selection->changed +=
        job_apply(job, application->event, reason_of(application->event));
}

bool batch_apply_to(struct batch *batch, enum job_event event, struct selection *selection,
                    const struct slice *slice)
{
    selection->states &= job_transitions[event].from;
    if (selection_has_rowless(batch, *selection))
        selection->changed += batch_apply_to_rowless(batch, event);
    return selection_each(batch, selection, slice, apply_to_one,
                          &(struct application){event, selection});
}

int64_t batch_apply(struct batch *batch, enum job_event event)
{
    struct selection all = {.states = JOB_STATES_ALL};
    batch_apply_to(batch, event, &all, NULL);
    return all.changed;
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
    dependents_wake(batch, 0);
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
    batch->owner->revivals++;
    if (batch->rowless == 0) {
        batch->record.rest = JOB_QUEUED;
        batch->record.rest_reason = REASON_NONE;
        batch_set_rest_revision(batch, &batch->base);
    }
    resize(batch, size);
}

void batch_go_on_halting(struct batch *batch, const struct slice *slice)
{
    struct selection rest = {.states = JOB_STATES_ALL, .next = batch->halting};
    batch->halting = batch_apply_to(batch, ON_HOLD, &rest, slice) ? 0 : rest.next;
    if (rest.changed > 0)
        batch_set_halted(batch, true);
}

void batch_halt(struct batch *batch)
{
    struct slice slice = slice_begin();
    batch->halting = 1;
    batch_go_on_halting(batch, &slice);
    batch_mark_changed(batch);
}
