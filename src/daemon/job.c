#include "daemon/job.h"

#include "base/alloc.h"

struct job *job_open(struct daemon *daemon, struct batch *batch, int64_t number)
{
    struct job *job = map_get(&batch->jobs, number);
    if (job)
        return job;
    struct job_id id = {batch->record.id, number};
    job = xcalloc(1, sizeof *job);
    job->batch = batch;
    job->written = number <= batch->last_row && store_read_job(daemon->store, id, &job->record);
    if (!job->written)
        job->record = (struct job_record){id, batch->record.rest, batch->record.rest_reason};
    return job;
}

void job_close(struct job *job)
{
    if (job->resident)
        return;
    json_decref(job->record.attempts);
    free(job->params);
    free(job);
}

static int64_t number_at(struct link *link)
{
    return list_item(link, struct job, queued_link)->record.id.number;
}

void job_settle_in(struct job *job)
{
    struct batch *batch = job->batch;
    int64_t number = job->record.id.number;
    if (job->resident)
        return;
    job->resident = true;
    batch->fresh += !job->written;
    map_put(&batch->jobs, number, job);
    if (job->record.state != JOB_QUEUED)
        return;

    /* A job that comes back goes to the front, and a new one to the back. */
    struct link *after = batch->queued.last;
    if (after && number < number_at(batch->queued.first))
        after = NULL;
    while (after && number_at(after) > number)
        after = after->previous;
    list_insert(&batch->queued, after, &job->queued_link);
    job->candidate = (struct candidate){
        .demand = &batch->demand,
        .priority = batch->request.priority,
        .submit_order = job_id_key(job->record.id),
        .min_gpu_mem = job->record.floor,
        .alone = job->record.restarts >= RESTARTS_BEFORE_ALONE,
    };
}

static void move_out(struct job *job)
{
    if (!job->resident)
        return;
    job->resident = false;
    job->batch->fresh -= !job->written;
    map_remove(&job->batch->jobs, job->record.id.number);
    if (job->record.state == JOB_QUEUED)
        list_remove(&job->batch->queued, &job->queued_link);
}

void job_change(struct daemon *daemon, struct job *job, enum job_state state,
                enum job_reason reason)
{
    struct batch *batch = job->batch;
    move_out(job);
    batch->counts[job->record.state]--;
    batch->counts[state]++;
    batch->unwritten -= !job->written;
    batch->last_row = MAX(batch->last_row, job->record.id.number);
    if (job_state_is_final(job->record.state)) /* a retry by the user begins afresh */
        job->record.retries = job->record.restarts = 0;
    job->written = true;
    job->record.state = state;
    job->record.reason = reason;
    store_write_job(daemon->store, &job->record);
    if (state == JOB_QUEUED || state == JOB_RUNNING)
        job_settle_in(job);
    batch_touch(daemon, batch);
    if (job_state_is_final(state) && !batch->record.lone)
        batch_wake_dependents(daemon, batch, job->record.id.number);
    daemon->reschedule = true;
}

int64_t jobs_change_all(struct daemon *daemon, struct batch *batch, unsigned states,
                        enum job_state state, enum job_reason reason)
{
    int64_t changed = 0;
    if (batch->unwritten > 0 && states & STATE_BIT(batch->record.rest)) {
        changed = batch->unwritten;
        batch_change_rest(daemon, batch, state, reason);
    }
    struct job_id next = {batch->record.id, 0};
    for (; (next.number = store_next_job(daemon->store, next, states)) >= 0; next.number++) {
        struct job *job = job_open(daemon, batch, next.number);
        job_change(daemon, job, state, reason);
        job_close(job);
        changed++;
    }
    daemon->reschedule = true;
    return changed;
}

void jobs_bring_fresh(struct daemon *daemon, struct batch *batch, int count)
{
    if (batch->record.rest != JOB_QUEUED)
        return;
    while (batch->fresh < MIN(count, batch->unwritten)) {
        if (batch->cursor <= batch->last_row)
            batch->cursor = store_next_unwritten(daemon->store,
                                                 (struct job_id){batch->record.id, batch->cursor});
        if (batch->cursor >= batch_end(batch))
            return;
        job_settle_in(job_open(daemon, batch, batch->cursor++));
    }
}

void jobs_drop_fresh(struct batch *batch)
{
    list_each (job, &batch->queued, struct job, queued_link) {
        if (job->written)
            continue;
        batch->cursor = MIN(batch->cursor, job->record.id.number);
        move_out(job);
        job_close(job);
    }
}

void jobs_count(struct daemon *daemon, struct batch *batch, int64_t number,
                int64_t counts[JOB_STATE_COUNT])
{
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        counts[state] = number ? 0 : batch->counts[state];
    if (number) {
        struct job *job = job_open(daemon, batch, number);
        counts[job->record.state] = 1;
        job_close(job);
    }
}
