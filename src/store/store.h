/*
 * The daemon's database. Writes gather in one transaction until store_commit(). If any call fails,
 * or reads a record that it cannot decode, that commit reports it. Callers therefore check in one
 * place, and the daemon never acknowledges anything that followed a failure.
 *
 * A batch is one row. A job gets a row only when it first differs from the rest of its batch.
 */
#pragma once

#include "model/batch.h"
#include "model/job.h"

enum { STORE_VERSION = 3 };

struct store;

/*
 * A store of a newer format is refused and left untouched. If a store is found damaged, now or at a
 * later commit, it is renamed and that call fails.
 *
 * When opening or a commit fails, errno is EAGAIN if the fault is an outage. That is a fault of the
 * disk or the folder, which may pass. The store must be opened anew even then.
 */
struct store *store_open(const char *folder, struct error *err);
void store_close(struct store *store);

/* Returns the store's file in this folder. The caller frees it. */
char *store_path(const char *folder);

/* An open store keeps a reserve for commits on a full disk. This keeps it for a closed one. */
void store_leave_reserve(const char *folder);

/* After a commit, the data survives any kill. After a sync, it survives a power cut too. */
int store_commit(struct store *store, struct error *err);
void store_sync(struct store *store);
bool store_needs_sync(const struct store *store);

/* Whether the file that we opened is still in its place. */
bool store_exists(const struct store *store);

/* The tag is drawn at random when the store is created. It keeps two stores' job folders apart. */
const char *store_tag(const struct store *store);

/* A setting is a small JSON object. The caller frees the result, which is NULL if it is unset. */
json_t *store_setting(struct store *store, const char *name);
void store_set(struct store *store, const char *name, const json_t *value);
void store_unset(struct store *store, const char *name);

/* Returns an array of the settings whose names begin with `prefix`. */
json_t *store_settings_under(struct store *store, const char *prefix);

struct batch_record {
    int64_t id;
    bool lone;           /* It is a single job, numbered 0. Other batches count from 1. */
    int64_t size;        /* The number of jobs. */
    enum job_state rest; /* The state of the jobs that have no row. */
    enum job_reason rest_reason;
    int rest_revision;
    bool ready; /* Its dependencies were met. A later retry of them does not undo that. */
    double submitted, finished; /* `finished` is 0 while any job is unfinished. */
    int64_t context;
    bool revised; /* It has revisions: see store_write_revisions(). */
};

/* These parts of a batch are written once. Batches with the same context share one copy of it. */
enum batch_part { PART_SPEC, PART_TRIALS, PART_CONTEXT, PART_COUNT };

/* Sets the record's id and context. */
void store_add_batch(struct store *store, struct batch_record *batch, int64_t nonce,
                     json_t *const parts[PART_COUNT]);
void store_update_batch(struct store *store, const struct batch_record *batch);

/* Stores a new size, and deletes the rows of any jobs beyond it. */
void store_resize_batch(struct store *store, const struct batch_record *batch);

/* The batch is gone at once, but its jobs' rows and values stay until they have been purged. */
void store_remove_batch(struct store *store, const struct batch_record *batch);

/* Deletes some rows of removed batches. Returns false if there were none. */
bool store_purge(struct store *store);

bool store_read_batch(struct store *store, int64_t id, struct batch_record *batch);

/* Returns PART_TRIALS as text, since a table can be too long to parse at once. */
char *store_read_trials(struct store *store, int64_t batch);

/* Makes the next commit fail, because such a text has proved invalid. */
void store_reject_json(struct store *store);

/* Decodes one of a batch's records. If that fails, the record stays zeroed and the commit fails. */
void store_decode(struct store *store, int64_t batch, const struct field *fields,
                  const json_t *json, void *record);

/* The spec is zeroed if the batch has been removed, or if it cannot be decoded. */
void store_read_spec(struct store *store, const struct batch_record *batch,
                     struct batch_spec *spec);

/* A batch whose options have been changed keeps an array of encoded revision_records. */
void store_write_revisions(struct store *store, int64_t batch, const json_t *revisions);
json_t *store_read_revisions(struct store *store, int64_t batch);

/*
 * store_find_name() returns the newest batch that was given this name, or for NULL the newest of
 * all. It leaves out the jobs that run for a head, and returns 0 if there is none.
 */
void store_write_name(struct store *store, int64_t batch, const char *name);
char *store_read_name(struct store *store, int64_t batch);
int64_t store_find_name(struct store *store, const char *name);

/* What the store keeps for a batch that has --on-end. */
struct hook_record {
    int64_t context;
    int runs;   /* How often the command has come due. */
    bool armed; /* The batch has not come to an end since then. */
};

/* Stores the context in which the command runs, in place of any earlier one. */
void store_add_hook(struct store *store, int64_t batch, const json_t *context, bool armed);
void store_update_hook(struct store *store, int64_t batch, const struct hook_record *hook);
bool store_read_hook(struct store *store, int64_t batch, struct hook_record *hook);
json_t *store_read_context(struct store *store, int64_t context);

/* Returns the id of a recent batch that was added with this nonce, or 0. */
int64_t store_find_nonce(struct store *store, int64_t nonce);

/* Returns the next batch after `after` that is unfinished or finished later than `since`, or 0. */
int64_t store_next_batch(struct store *store, int64_t after, double since);

/* Returns the next unfinished batch that may have a running job, a terminal or a cluster, or 0. */
int64_t store_next_live_batch(struct store *store, int64_t after);

void store_write_job(struct store *store, const struct job_record *job);
bool store_read_job(struct store *store, struct job_id id, struct job_record *job);

/* Counts a batch's rows by state. Returns the highest number that has one, or -1. */
int64_t store_count_jobs(struct store *store, int64_t batch, int64_t counts[JOB_STATE_COUNT]);

/* Sets the entry of `used`, which has `count`, for each revision that a row of the batch has. */
void store_find_revisions(struct store *store, int64_t batch, bool *used, int count);

/* Returns the first number, starting at `from`, whose row is in one of the states, or -1. */
int64_t store_next_job(struct store *store, struct job_id from, unsigned states);

/* Returns the first number, starting at `from`, that has no row. */
int64_t store_next_rowless(struct store *store, struct job_id from);

/* Returns the highest number of a job that has had an attempt, or 0. */
int64_t store_last_started(struct store *store, int64_t batch);

/*
 * A batch may keep a JSON object under each of any keys: see daemon/jobs/values.h. Writing NULL
 * deletes one, and reading gives NULL if there is none.
 */
void store_write_values(struct store *store, int64_t batch, int64_t key, const json_t *values);
json_t *store_read_values(struct store *store, int64_t batch, int64_t key);

/* Returns the highest key that the batch has, or -1 if none is higher. */
int64_t store_last_values(struct store *store, int64_t batch);
