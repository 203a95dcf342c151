#include "daemon/jobs/dependencies.h"

#include <string.h>

#include "base/alloc.h"

static enum readiness readiness_of(struct batch *other, struct dependency dependency)
{
    int64_t counts[JOB_STATE_COUNT];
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
    for (size_t i = 0; i < batch->request.after_count; i++) {
        /* A removed dependency counts as met. Had it failed, so would this batch. */
        struct job_id id = batch->request.after[i].id;
        struct batch *other = batch_open(batch->owner, id.batch);
        enum readiness one =
            other ? readiness_of(other, batch->request.after[i]) : DEPENDENCIES_MET;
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
        if (batch->record.ready || !counts[JOB_QUEUED] || map_get(&followed, ids[i].batch))
            continue;
        map_put(&followed, ids[i].batch, batch);
        for (size_t a = 0; a < batch->request.after_count; a++)
            APPEND(ids, count) = batch->request.after[a].id;
    }
    free(ids);
    map_free(&followed);
    return blocker;
}
