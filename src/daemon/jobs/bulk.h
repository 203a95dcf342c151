/* Changes many jobs of a batch at once. The jobs without a row change together in one write. */
#pragma once

#include "daemon/jobs/job.h"

/* Some of the jobs of a batch. */
struct selection {
    int64_t number;   /* Unless this is 0, no other job is selected. */
    unsigned states;  /* A set of states. */
    unsigned reasons; /* Unless this is 0, it has a bit for each reason of failure that counts. */
    const struct map *except; /* Unless this is NULL, its keys are numbers that are left out. */

    /* A pass over the jobs, which may take several slices, keeps these. Both start at 0. */
    int64_t next;    /* It has passed the jobs below this number. */
    int64_t changed; /* How many jobs an event has been applied to. */
};

bool selection_has(const struct batch *batch, struct selection selection, const struct job *job);

/* Whether the jobs without a row are selected all together. */
bool selection_has_rowless(const struct batch *batch, struct selection selection);

/* Visits the other selected jobs, and may change them. Returns false if the slice ended first. */
bool selection_each(struct batch *batch, struct selection *selection, const struct slice *slice,
                    void (*visit)(struct job *job, void *data), void *data);

/*
 * These apply an event to each job whose state allows it. The event must be one for jobs that are
 * not running, and that does not start them. The first returns false if the slice ended first, and
 * the others return the number of jobs.
 */
bool batch_apply_to(struct batch *batch, enum job_event event, struct selection *selection,
                    const struct slice *slice);
int64_t batch_apply(struct batch *batch, enum job_event event);
int64_t batch_apply_to_rowless(struct batch *batch, enum job_event event);

/* Gives the jobs without a row another revision. */
void batch_set_rest_revision(struct batch *batch, const struct revision *revision);

/* Drops the jobs with a number above `size`, none of which may have started. */
void batch_truncate(struct batch *batch, int64_t size);

/* Adds jobs until there are `size`. They join any jobs without a row, or else are queued. */
void batch_extend(struct batch *batch, int64_t size);

/* Holds the queued jobs of a sweep whose first trials have all failed. The backlog may finish that.
 */
void batch_halt(struct batch *batch);
void batch_go_on_halting(struct batch *batch, const struct slice *slice);
