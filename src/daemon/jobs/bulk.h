/* Changes many jobs of a batch at once. The jobs without a row change together in one write. */
#pragma once

#include "daemon/jobs/job.h"

/* Some of the jobs of a batch. */
struct selection {
    int64_t number;   /* Unless this is 0, no other job is selected. */
    unsigned states;  /* A set of states. */
    unsigned reasons; /* Unless this is 0, it has a bit for each reason of failure that counts. */
};

/* Whether the jobs without a row are selected all together. */
bool selection_has_rowless(const struct batch *batch, struct selection selection);

/* Visits each of the other selected jobs. The visitor may change the job. */
void selection_each(struct batch *batch, struct selection selection,
                    void (*visit)(struct job *job, void *data), void *data);

/*
 * These apply an event to every job of the batch whose state allows it, and return how many that
 * was. The event must be one for jobs that are not running, and that does not start them.
 */
int64_t batch_apply(struct batch *batch, enum job_event event);
int64_t batch_apply_to(struct batch *batch, enum job_event event, struct selection selection);
int64_t batch_apply_to_rowless(struct batch *batch, enum job_event event);

/* Gives the jobs without a row another revision. */
void batch_set_rest_revision(struct batch *batch, const struct revision *revision);

/* Drops the jobs with a number above `size`, none of which may have started. */
void batch_truncate(struct batch *batch, int64_t size);

/* Adds jobs until there are `size`. They join any jobs without a row, or else are queued. */
void batch_extend(struct batch *batch, int64_t size);

/* Holds the queued jobs of a sweep whose first trials have all failed. */
void batch_halt(struct batch *batch);
