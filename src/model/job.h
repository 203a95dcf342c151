/* A job's id, and its record in the store. */
#pragma once

#include "base/units.h"
#include "model/attempt.h"
#include "model/state.h"

/* "17" is {17, 0}, which names a single job or a whole batch. "17.3" is {17, 3}. */
struct job_id {
    int64_t batch, number;
};

int job_id_parse(const char *text, struct job_id *id, struct error *err);
struct label job_id_format(struct job_id id);

/* Every job has a different key, and a job that was submitted earlier has a lower one. */
static inline uint64_t job_id_key(struct job_id id)
{
    return (uint64_t)id.batch << 28 | id.number;
}

static inline struct job_id job_id_of_key(uint64_t key)
{
    return (struct job_id){key >> 28, key & ((1 << 28) - 1)};
}

/* What the store keeps of a job. */
struct job_record {
    struct job_id id;
    enum job_state state;
    enum job_reason reason;
    int retries;          /* How many of --retries it has used. */
    int restarts;         /* How often it was restarted under --gpu-mem auto. */
    uint64_t min_gpu_mem; /* The least GPU memory that those restarts showed it to need. */
    int revision;         /* The number of the set of options for its next attempt. */
    struct attempt_record *attempts; /* The oldest comes first. */
    size_t attempt_count;
};

void job_record_free(struct job_record *job);

/* Returns the newest attempt, or NULL if the job has never started. */
static inline struct attempt_record *job_last_attempt(const struct job_record *job)
{
    return job->attempt_count ? &job->attempts[job->attempt_count - 1] : NULL;
}

/* Returns the number, from 1, of the newest attempt that has metrics, or 0. */
size_t job_attempt_with_metrics(const struct job_record *job);

/* Returns the metrics of that attempt, or NULL. */
static inline json_t *job_metrics(const struct job_record *job)
{
    size_t number = job_attempt_with_metrics(job);
    return number ? job->attempts[number - 1].metrics : NULL;
}

/*
 * Moves the job to the state that job_transitions gives, and updates its counters. `reason` is
 * REASON_NONE unless the job fails. Returns false, and changes nothing, if the event does not apply
 * in the job's state.
 */
bool job_record_apply(struct job_record *job, enum job_event event, enum job_reason reason);

/*
 * Records why a running job is to be stopped. The first reason stands, and only a cancellation
 * replaces it. Returns whether the reason was recorded.
 */
bool job_record_request_stop(struct job_record *job, enum stop why);

/* Whether an attempt may have failed because the guard withheld memory from it. */
bool job_was_misled(const struct job_record *job);
