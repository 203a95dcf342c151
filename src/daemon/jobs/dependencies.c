#include "daemon/jobs/dependencies.h"

#include <string.h>

#include "base/alloc.h"

static enum readiness readiness_of(struct batch *other, struct dependency dependency)
{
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

static void add_dependent(struct batch *batch, struct job_id dependent)
{
    /* The list is sorted by id. New entries nearly always belong at its end. */
    size_t at = batch->dependent_count;
    while (at > 0 && job_id_key(batch->dependents[at - 1]) > job_id_key(dependent))
        at--;
    if (at > 0 && job_id_key(batch->dependents[at - 1]) == job_id_key(dependent))
        return;
    APPEND(batch->dependents, batch->dependent_count) = dependent;
    memmove(&batch->dependents[at + 1], &batch->dependents[at],
            (batch->dependent_count - 1 - at) * sizeof dependent);
    batch->dependents[at] = dependent;
}

enum readiness batch_readiness(struct batch *batch, struct job_id *blocker)
{
    enum readiness all = DEPENDENCIES_MET;
    for (size_t i = 0; i < batch->base.request.after_count; i++) {
        /* A removed dependency counts as met. Had it failed, so would this batch. */
        struct job_id id = batch->base.request.after[i].id;
        struct batch *other = batch_open(batch->owner, id.batch);
        enum readiness one =
            other ? readiness_of(other, batch->base.request.after[i]) : DEPENDENCIES_MET;
        if (one == DEPENDENCIES_FAILED || (one == DEPENDENCIES_UNMET && all == DEPENDENCIES_MET))
            *blocker = id;
        if (one == DEPENDENCIES_FAILED)
            return one;
        if (one == DEPENDENCIES_UNMET) {
            all = one;
            add_dependent(other, (struct job_id){batch->record.id, id.number});
        }
    }
    return all;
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
        for (size_t a = 0; !batch->record.ready && a < batch->base.request.after_count; a++)
            APPEND(ids, count) = batch->base.request.after[a].id;
        if (batch->kind == BATCH_EACH && batch->resident.count == 0)
            APPEND(ids, count) = batch->base.request.after_each;
    }
    free(ids);
    map_free(&followed);
    return blocker;
}
