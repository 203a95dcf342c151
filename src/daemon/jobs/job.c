#include "daemon/jobs/job.h"

#include "base/alloc.h"
#include "base/sorted.h"
#include "base/text.h"
#include "daemon/jobs/changes.h"
#include "daemon/jobs/dependents.h"

struct job *job_open(struct batch *batch, int64_t number)
{
    struct job *job = map_get(&batch->resident, number);
    if (job)
        return job;
    struct job_id id = {batch->record.id, number};
    job = xcalloc(1, sizeof *job);
    job->batch = batch;
    job->has_row =
        number <= batch->last_row && store_read_job(batch->owner->store, id, &job->record);
    if (!job->has_row)
        job->record = (struct job_record){id, batch->record.rest, batch->record.rest_reason,
                                          .revision = batch->record.rest_revision};
    return job;
}

void job_close(struct job *job)
{
    if (job->resident)
        return;
    job_record_free(&job->record);
    free(job->params);
    free(job->trial_machine);
    free(job);
}

static int64_t number_at(struct link *link)
{
    return list_item(link, struct job, queued_link)->record.id.number;
}

static bool has_lower_number(struct link *a, struct link *b)
{
    return number_at(a) < number_at(b);
}

bool job_must_run_alone(const struct job *job)
{
    for (size_t i = 0; i < job->record.attempt_count; i++)
        if (job->record.attempts[i].crowded)
            return true;
    return job->record.restarts >= RESTARTS_BEFORE_ALONE;
}

void job_reset_candidate(struct job *job)
{
    const struct revision *revision = job_revision(job);
    job->candidate = (struct candidate){
        .demand = &revision->demand,
        .priority = revision->request.priority,
        .submit_order = job_id_key(job->record.id),
        .min_gpu_mem = revision->demand.kind == LEASE_AUTO ? job->record.min_gpu_mem : 0,
        .alone = job_must_run_alone(job),
        .time_limit = revision->request.timeout,
    };
}

void job_make_resident(struct job *job)
{
    struct batch *batch = job->batch;
    int64_t number = job->record.id.number;
    if (job->resident || (batch->kind == BATCH_EACH && job->record.state == JOB_QUEUED &&
                          !follower_is_ready(batch, number, &job->trial_machine)))
        return;
    job->resident = true;
    batch->rowless_resident += !job->has_row;
    map_put(&batch->resident, number, job);
    if (job->record.state != JOB_QUEUED)
        return;

    struct revision *revision = job_revision(job);
    sorted_insert(&revision->queued, &revision->queued_finger, &job->queued_link, has_lower_number);
    job_reset_candidate(job);
}

/* `state` is the one in which the job was made resident. */
static void evict(struct job *job, enum job_state state)
{
    if (!job->resident)
        return;
    job->resident = false;
    job->batch->rowless_resident -= !job->has_row;
    map_remove(&job->batch->resident, job->record.id.number);
    struct revision *revision = job_revision(job);
    if (state == JOB_QUEUED)
        sorted_remove(&revision->queued, &revision->queued_finger, &job->queued_link);
}

void job_evict(struct job *job)
{
    evict(job, JOB_QUEUED);
}

json_t *job_attempt_options(const struct job *job, const struct attempt_record *attempt)
{
    return attempt && attempt->options ? attempt->options : batch_spec(job->batch)->options;
}

const struct param_vector *job_params(struct job *job)
{
    if (!job->params) {
        json_t *params = batch_params(job->batch, job->record.id.number);
        param_vector_from_json(job->params = xcalloc(1, sizeof *job->params), params);
        json_decref(params);
    }
    return job->params;
}

void job_store(const struct job *job)
{
    store_write_job(job->batch->owner->store, &job->record);
    changes_note(job->batch->owner, job->record.id);
}

void job_admit(struct job *job)
{
    struct batch *batch = job->batch;
    batch->rowless -= !job->has_row;
    batch->last_row = MAX(batch->last_row, job->record.id.number);
    job->has_row = true;
    job_store(job);
    if (job_state_in(job->record.state, JOB_STATES_ACTIVE))
        job_make_resident(job);
    batch_mark_changed(batch);
    loop_set_reschedule(batch->owner->loop, true);
}

void job_set_revision(struct job *job, const struct revision *revision)
{
    evict(job, job->record.state);
    job->record.revision = revision->number;
    job_admit(job);
}

void job_add_attempt(struct job *job)
{
    APPEND(job->record.attempts, job->record.attempt_count) = (struct attempt_record){0};
}

void job_remove_attempt(struct job *job)
{
    record_free(attempt_fields, &job->record.attempts[--job->record.attempt_count]);
}

void job_raise_min_gpu_mem(struct job *job, uint64_t bytes)
{
    job->record.min_gpu_mem = MAX(job->record.min_gpu_mem, bytes);
}

void job_forget_min_gpu_mem(struct job *job)
{
    if (job->record.min_gpu_mem == 0)
        return;
    job->record.min_gpu_mem = job->candidate.min_gpu_mem = 0;
    job_store(job);
}

/* The values are stored, so that the next daemon can rank later trials against them. */
void job_note_rungs(struct job *job, json_t *rungs, int first)
{
    struct attempt_record *record = job_last_attempt(&job->record);
    size_t counted = json_array_size(record->rungs);
    if (!job->batch->base.request.stop_early.metric || json_array_size(rungs) <= counted)
        return;
    json_decref(record->rungs);
    record->rungs = json_incref(rungs);
    record->first_rung = first;
    job_store(job);
    if (job->batch->for_head) {
        job->batch->owner->changes_for_heads++; /* The head compares the trials. */
        return;
    }
    json_t *reached = json_array();
    for (size_t i = counted; i < json_array_size(rungs); i++)
        json_array_append(reached, json_array_get(rungs, i));
    loop_post(job->batch->owner->loop, (struct event){EVENT_RUNGS_REACHED, job->record.id,
                                                      .rungs = {reached, first + counted}});
}

static char *explain_missing_metric(const struct job *job)
{
    const struct request *request = &job->batch->base.request;
    const char *metric = request->objective.metric;
    if (!metric || get(job_metrics(&job->record), metric))
        return NULL;
    struct guess guess = {metric};
    const char *name;
    json_t *unused;
    json_object_foreach (job_metrics(&job->record), name, unused)
        guess_offer(&guess, name);
    struct buffer text = {0};
    buffer_printf(&text, "this trial reported no '%s' to rank it by%s; ", metric,
                  request->optimize ? ", so the search counts it as bad" : "");
    if (guess.best)
        buffer_printf(&text, "did you mean '%s'?", guess.best);
    else
        buffer_printf(
            &text,
            "'berth metrics %s' shows what it did report, and --metric describes other forms",
            job_id_format(job->record.id).text);
    return buffer_take(&text);
}

void job_conclude(struct job *job, const struct verdict *verdict)
{
    struct attempt_record *record = job_last_attempt(&job->record);
    free(record->outcome);
    record->outcome = xstrdup(verdict->name);
    if (verdict->state == JOB_DONE && !record->message)
        record->message = explain_missing_metric(job);
    if (verdict->state == JOB_DONE && record->message)
        batch_warn(job->batch,
                   xasprintf("%s: %s", job_id_format(job->record.id).text, record->message));
    job_raise_min_gpu_mem(job, verdict->min_gpu_mem);
    job_apply(job, verdict->event, verdict->reason);
}

bool job_apply(struct job *job, enum job_event event, enum job_reason reason)
{
    struct batch *batch = job->batch;
    enum job_state before = job->record.state;
    if (!job_record_apply(&job->record, event, reason))
        return false;
    evict(job, before);
    batch->owner->changes_for_heads += batch->for_head;
    batch->counts[before]--;
    batch->counts[job->record.state]++;
    job_admit(job);
    if (job_state_is_final(job->record.state) && !batch->record.lone) {
        APPEND(batch->ended, batch->ended_count) = job->record.id.number;
        dependents_wake(batch, job->record.id.number);
    }
    return true;
}

int64_t batch_first_trials(struct batch *batch)
{
    return batch->base.request.optimize ? FIRST_SETTINGS * batch_repeats(batch) : FIRST_TRIALS;
}

void batch_count(struct batch *batch, int64_t number, int64_t counts[JOB_STATE_COUNT])
{
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        counts[state] = number ? 0 : batch->counts[state];
    if (number) {
        struct job *job = job_open(batch, number);
        counts[job->record.state] = 1;
        job_close(job);
    }
}

static int64_t next_rowless(const struct batch *batch)
{
    return store_next_rowless(batch->owner->store,
                              (struct job_id){batch->record.id, batch->cursor});
}

int64_t batch_next_row(const struct batch *batch, int64_t from, unsigned states)
{
    /* The counts often show that there is none, which would take a scan of all the rows to see. */
    int64_t rowless = job_state_in(batch->record.rest, states) ? batch->rowless : 0;
    return from <= batch->last_row && job_count_in(batch->counts, states) > rowless
               ? store_next_job(batch->owner->store, (struct job_id){batch->record.id, from},
                                states)
               : -1;
}

int64_t batch_first_in(struct batch *batch, enum job_state state)
{
    int64_t first = INT64_MAX;
    revisions_each (revision, batch)
        if (state == JOB_QUEUED && revision->queued.first)
            first = MIN(first, number_at(revision->queued.first));
    if (first < INT64_MAX)
        return first;
    if (batch->record.rest == state && batch->rowless > 0)
        return batch->cursor = next_rowless(batch);
    return MAX(batch_next_row(batch, 0, STATE_BIT(state)), batch_first(batch));
}

void batch_load_queued(struct batch *batch, int count)
{
    if (batch->record.rest != JOB_QUEUED || batch->kind == BATCH_EACH)
        return;
    while (batch->rowless_resident < MIN(count, batch->rowless)) {
        if (batch->cursor <= batch->last_row)
            batch->cursor = next_rowless(batch);
        if (batch->cursor >= batch_first(batch) + batch->record.size)
            return;
        job_make_resident(job_open(batch, batch->cursor++));
    }
}

size_t batch_count_resident_queued(struct batch *batch)
{
    size_t count = 0;
    revisions_each (revision, batch)
        count += revision->queued.count;
    return count;
}
