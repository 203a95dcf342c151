/* A job's id, its states and the reasons for which it fails. The names here are public. */
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "model/attempt.h"
#include "model/state.h"

/* "17" is {17, 0}: a lone job, or a whole batch. "17.3" is {17, 3}. */
struct job_id {
    int64_t batch, number;
};

int job_id_parse(const char *text, struct job_id *id, struct error *err);
struct label job_id_format(struct job_id id);

/* Orders jobs by submission. Different for every job. */
static inline uint64_t job_id_key(struct job_id id)
{
    return (uint64_t)id.batch << 28 | id.number;
}

static inline struct job_id job_id_of_key(uint64_t key)
{
    return (struct job_id){key >> 28, key & ((1 << 28) - 1)};
}

const char *stop_name(enum stop stop);
enum job_reason job_reason_named(const char *name);
enum stop stop_named(const char *name);

/* What the store keeps of a job. */
struct job_record {
    struct job_id id;
    enum job_state state;
    enum job_reason reason;
    int retries;      /* of --retries, those spent */
    int restarts;     /* for room, under --gpu-mem auto */
    uint64_t floor;   /* the least GPU memory that those restarts showed it to need */
    json_t *attempts; /* an object for each, oldest first; NULL before the first */
};

/* The newest attempt, or NULL. */
json_t *job_last_attempt(const struct job_record *job);
