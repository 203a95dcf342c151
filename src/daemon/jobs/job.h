/* A job in memory. Its state changes only through job_apply() and the bulk forms of that. */
#pragma once

#include "daemon/jobs/values.h"
#include "sched/outcome.h"
#include "sched/sched.h"

struct job {
    struct job_record record; /* While the job runs, attempts/ fills in its newest attempt. */
    struct batch *batch;
    bool has_row;
    bool drawn;    /* search_draw() has seen to its values. */
    bool resident; /* It is queued or running, and stays in memory for as long as that lasts. */
    struct link queued_link;
    struct candidate candidate; /* dispatch/ and the scheduler keep this for a queued job. */
    struct param_vector *params;
    char *trial_machine; /* The machine on which the trial that it follows left files. */
};

/* Returns the options of the job's next attempt. */
static inline struct revision *job_revision(const struct job *job)
{
    struct revision *revision = batch_revision(job->batch, job->record.revision);
    return revision ? revision : &job->batch->base;
}

/* Opens any job of the batch. job_close() frees it again, unless it is resident. */
struct job *job_open(struct batch *batch, int64_t number);
void job_close(struct job *job);

/* Returns whether an auto job's earlier attempts have earned it a GPU to itself. */
bool job_must_run_alone(const struct job *job);

/* Keeps a queued or running job in memory, unless it still waits for the trial that it follows. */
void job_make_resident(struct job *job);

/* Stores a job that is not resident in a row of its own, and makes it resident if it is active. */
void job_admit(struct job *job);

/* Gives the job another revision, and stores it. */
void job_set_revision(struct job *job, const struct revision *revision);

/* Returns the options that one of the job's attempts ran with, until jobs_settle(). */
json_t *job_attempt_options(const struct job *job, const struct attempt_record *attempt);

const struct param_vector *job_params(struct job *job);

/* Writes the job's record to the store as it now is. */
void job_store(const struct job *job);

/* Add an empty attempt before ON_START, and remove it again if the keeper never began it. */
void job_add_attempt(struct job *job);
void job_remove_attempt(struct job *job);

void job_raise_min_gpu_mem(struct job *job, uint64_t bytes);
void job_forget_min_gpu_mem(struct job *job);

/* Stores the values that are new among `rungs`, and posts EVENT_RUNGS_REACHED for them. */
void job_note_rungs(struct job *job, json_t *rungs, int first);

/* Records the verdict on the job's newest attempt, and applies its event. */
void job_conclude(struct job *job, const struct verdict *verdict);

/* Does what job_record_apply() does, and stores the job. */
bool job_apply(struct job *job, enum job_event event, enum job_reason reason);

/* Returns how many of a batch's first jobs must fail at once to show that all would. */
int64_t batch_first_trials(struct batch *batch);

/* Counts the batch's jobs by state. Unless `number` is 0, it counts only that job. */
void batch_count(struct batch *batch, int64_t number, int64_t counts[JOB_STATE_COUNT]);

/* Returns the first number, starting at `from`, whose row is in one of the states, or -1. */
int64_t batch_next_row(const struct batch *batch, int64_t from, unsigned states);

/* Returns the number of the batch's first job in a state that some job of it has. */
int64_t batch_first_in(struct batch *batch, enum job_state state);

/* Makes the next queued jobs without a row resident, until `count` of them are. */
void batch_load_queued(struct batch *batch, int count);

/* Returns how many of the batch's resident jobs are queued. */
size_t batch_count_resident_queued(struct batch *batch);

/* The rest is for this folder alone. */

/* Makes a queued job's candidate agree with its revision. */
void job_reset_candidate(struct job *job);

/* Drops a queued job from memory. The caller then closes it. */
void job_evict(struct job *job);
