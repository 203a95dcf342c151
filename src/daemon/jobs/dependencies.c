#include "daemon/jobs/dependencies.h"

#include <string.h>

#include "base/alloc.h"

static enum readiness readiness_of(struct batch *other, int64_t number)
{
    int64_t counts[JOB_STATE_COUNT];
    batch_count(other, number, counts);
    return job_count_in(counts, JOB_STATES_UNFINISHED)     ? DEPENDENCIES_UNMET
           : job_count_in(counts, JOB_STATES_UNSUCCESSFUL) ? DEPENDENCIES_FAILED
                                                           : DEPENDENCIES_MET;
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
        struct job_id id = batch->request.after[i];
        struct batch *other = batch_open(batch->owner, id.batch);
        enum readiness one = other ? readiness_of(other, id.number) : DEPENDENCIES_MET;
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
