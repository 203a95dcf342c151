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

/* Opens any job of the batch. job_close() frees it again, unless it is resident. */
struct job *job_open(struct batch *batch, int64_t number);
void job_close(struct job *job);

/* Returns whether an auto job's earlier attempts have earned it a GPU to itself. */
bool job_must_run_alone(const struct job *job);

/* Keeps a queued or running job in memory, unless it still waits for the trial that it follows. */
void job_make_resident(struct job *job);

/* Stores a job that is not resident in a row of its own, and makes it resident if it is active. */
void job_admit(struct job *job);

/* Takes a waiting job out of the queue, as the trial that it follows is no longer done. */
void job_withdraw(struct batch *batch, int64_t number);

const struct param_vector *job_params(struct job *job);

/* Writes the job's record to the store as it now is. */
void job_store(const struct job *job);

/* Add an empty attempt before ON_START, and remove it again if the keeper never began it. */
void job_add_attempt(struct job *job);
void job_remove_attempt(struct job *job);

void job_raise_min_gpu_mem(struct job *job, uint64_t bytes);

/* Stores the values that are new among `rungs`, and posts EVENT_RUNGS_REACHED for them. */
void job_note_rungs(struct job *job, json_t *rungs, int first);

/* Records the verdict on the job's newest attempt, and applies its event. */
void job_conclude(struct job *job, const struct verdict *verdict);

/* Does what job_record_apply() does, and stores the job. */
bool job_apply(struct job *job, enum job_event event, enum job_reason reason);

/*
 * These apply an event to every job of the batch whose state allows it, and return how many that
 * was. The event must be one for jobs that are not running, and that does not start them. The jobs
 * without a row change together in one write.
 */
int64_t batch_apply(struct batch *batch, enum job_event event);

/* This form changes only jobs in one of `states`, and only job `number` unless that is 0. */
int64_t batch_apply_to(struct batch *batch, enum job_event event, int64_t number, unsigned states);

/* This form changes only the jobs without a row. */
int64_t batch_apply_to_rowless(struct batch *batch, enum job_event event);

/* Drops the jobs with a number above `size`, none of which may have started. */
void batch_truncate(struct batch *batch, int64_t size);

/* Returns how many of a batch's first jobs must fail at once to show that all would. */
int64_t batch_first_trials(struct batch *batch);

/* Holds the queued jobs of a sweep whose first trials have all failed. */
void batch_halt(struct batch *batch);

/* Counts the batch's jobs by state. Unless `number` is 0, it counts only that job. */
void batch_count(struct batch *batch, int64_t number, int64_t counts[JOB_STATE_COUNT]);

/* Returns the number of the batch's first job in a state that some job of it has. */
int64_t batch_first_in(struct batch *batch, enum job_state state);

/* Makes the next queued jobs without a row resident, until `count` of them are. */
void batch_load_queued(struct batch *batch, int count);
