#include "daemon/jobs/dependencies.h"

#include "base/alloc.h"
#include "daemon/jobs/bulk.h"
#include "daemon/jobs/dependents.h"

/* A removed dependency counts as met. Had it failed, so would the batches that ran after it. */
static enum readiness readiness_of(struct batch *other, struct dependency dependency)
{
    if (!other)
        return DEPENDENCIES_MET;
    int64_t counts[JOB_STATE_COUNT];
    if (dependency.id.number > other->record.size) /* Its sweep has reached its target. */
        return dependency.any_end ? DEPENDENCIES_MET : DEPENDENCIES_FAILED;
    batch_count(other, dependency.id.number, counts);
    if (job_count_in(counts, JOB_STATES_UNFINISHED))
        return DEPENDENCIES_UNMET;
    return dependency.any_end || !job_count_in(counts, JOB_STATES_UNSUCCESSFUL)
               ? DEPENDENCIES_MET
               : DEPENDENCIES_FAILED;
}

bool dependencies_review(struct batch *batch)
{
    batch->record.ready |= batch->base.request.after_count == 0;
    if (batch->record.ready || job_count_in(batch->counts, JOB_STATES_WAITING) == 0)
        prerequisites_close(batch);
    else if (!batch->prerequisites)
        prerequisites_open(batch);
    return batch->prerequisites && batch->prerequisites->unread_count > 0;
}

static void fail_waiting_jobs(struct batch *batch, const struct slice *slice)
{
    struct selection rest = {.states = JOB_STATES_ALL, .next = batch->prerequisites->failed_upto};
    bool done = batch_apply_to(batch, ON_DEPENDENCY_FAILED, &rest, slice);
    batch->prerequisites->failed_upto = rest.next;
    if (done)
        prerequisites_close(batch);
}

static void conclude_if_all_met(struct batch *batch)
{
    struct prerequisites *known = batch->prerequisites;
    size_t count = batch->base.request.after_count;
    while (known->first_unmet < count && known->met[known->first_unmet])
        known->first_unmet++;
    if (known->first_unmet < count)
        return;
    if (known->revivals != batch->owner->revivals) {
        prerequisites_open(batch); /* One that was met may be running again. */
        return;
    }
    prerequisites_close(batch);
    batch->record.ready = true;
    store_update_batch(batch->owner->store, &batch->record);
}

void dependencies_advance(struct batch *batch, const struct slice *slice)
{
    while (dependencies_review(batch) && slice_has_time(slice)) {
        struct prerequisites *known = batch->prerequisites;
        size_t index = known->unread[known->unread_count - 1];
        struct dependency dependency = batch->base.request.after[index];
        struct batch *other = batch_open(batch->owner, dependency.id.batch);
        enum readiness readiness = readiness_of(other, dependency);
        if (readiness == DEPENDENCIES_FAILED) {
            fail_waiting_jobs(batch, slice);
            return;
        }
        prerequisites_pop(batch);
        if (readiness == DEPENDENCIES_UNMET)
            dependents_add(other, batch, index);
        known->met[index] = readiness == DEPENDENCIES_MET;
        if (!known->met[index])
            known->first_unmet = MIN(known->first_unmet, index);
        conclude_if_all_met(batch);
    }
}

const struct dependency *dependency_awaited(const struct batch *batch)
{
    return &batch->base.request.after[batch->prerequisites ? batch->prerequisites->first_unmet : 0];
}

bool dependency_has_failed(struct batch *batch, struct job_id *failed)
{
    struct slice slice = slice_begin_long();
    for (size_t i = 0; i < batch->base.request.after_count && slice_has_time(&slice); i++) {
        struct dependency dependency = batch->base.request.after[i];
        *failed = dependency.id;
        if (readiness_of(batch_open(batch->owner, failed->batch), dependency) ==
            DEPENDENCIES_FAILED)
            return true;
    }
    return false;
}

enum readiness trial_readiness(struct batch *batch, int64_t number, struct job_id *trial)
{
    struct batch *leader = batch_leader(batch);
    if (!leader)
        return DEPENDENCIES_MET;
    int64_t counts[JOB_STATE_COUNT];
    *trial = (struct job_id){leader->record.id, followed_number(batch, leader, number)};
    batch_count(leader, trial->number, counts);
    return counts[JOB_PRUNED] ? DEPENDENCIES_FAILED
                              : readiness_of(leader, (struct dependency){*trial});
}

const struct batch *halted_blocker(struct jobs *jobs, struct job_id id)
{
    if (jobs->halted == 0)
        return NULL;
    const struct batch *blocker = NULL;
    struct map followed = {0}; /* Many paths may lead to one batch. */
    struct job_id *ids = NULL;
    size_t count = 0;
    APPEND(ids, count) = id;
    for (size_t i = 0; i < count && !blocker; i++) {
        /* A batch that is not in memory has finished. */
        struct batch *batch = map_get(&jobs->batches, ids[i].batch);
        if (!batch)
            continue;
        int64_t counts[JOB_STATE_COUNT];
        batch_count(batch, ids[i].number, counts);
        if (batch->halted && counts[JOB_HELD] && !job_count_in(counts, JOB_STATES_ACTIVE))
            blocker = batch;
        if (!counts[JOB_QUEUED] || map_get(&followed, ids[i].batch))
            continue;
        map_put(&followed, ids[i].batch, batch);
        for (size_t a = 0; batch->prerequisites && a < batch->base.request.after_count; a++)
            if (!batch->prerequisites->met[a])
                APPEND(ids, count) = batch->base.request.after[a].id;
        if (batch->kind == BATCH_EACH && batch->resident.count == 0)
            APPEND(ids, count) = batch->base.request.after_each;
    }
    free(ids);
    map_free(&followed);
    return blocker;
}
