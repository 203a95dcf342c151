/* A job in memory, and the one function that changes its state. */
#pragma once

#include "daemon/batch.h"

#define STATES_WAITING (STATE_BIT(JOB_HELD) | STATE_BIT(JOB_QUEUED))

struct job {
    struct job_record record;
    struct batch *batch;
    bool written;  /* it has a row */
    bool resident; /* it is among the batch's jobs, and so is queued or running */
    struct link queued_link;
    struct candidate candidate;
    struct param_vector *params; /* for auto, once needed */
    struct run *run;
};

/* Any job of the batch. Close it when done: that frees it unless it is resident. */
struct job *job_open(struct daemon *daemon, struct batch *batch, int64_t number);
void job_close(struct job *job);

/* Sets the state, and stores the record as it now is. */
void job_change(struct daemon *daemon, struct job *job, enum job_state state,
                enum job_reason reason);

/* Changes every job of the batch that is in one of `states`, none running. Returns how many. */
int64_t jobs_change_all(struct daemon *daemon, struct batch *batch, unsigned states,
                        enum job_state state, enum job_reason reason);

/* Makes a job that is queued or running resident. */
void job_settle_in(struct job *job);

/* Brings in the next queued jobs that have no row, until `count` of those are resident. */
void jobs_bring_fresh(struct daemon *daemon, struct batch *batch, int count);
void jobs_drop_fresh(struct batch *batch);

/* Counts by state the whole batch or, unless `number` is 0, that one job. */
void jobs_count(struct daemon *daemon, struct batch *batch, int64_t number,
                int64_t counts[JOB_STATE_COUNT]);
