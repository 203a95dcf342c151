/*
 * The daemon's database. Writes gather in one transaction until store_commit(). A failure of any
 * call is remembered and reported by that commit, so callers check in one place, and nothing that
 * followed a failure is ever acknowledged.
 *
 * A batch is one row. A job gets a row only when it first differs from the rest of its batch.
 */
#pragma once

#include "model/job.h"

enum { STORE_VERSION = 1 };

struct store;

/* A store that is newer is refused untouched. One that is found damaged, now or at any later
 * commit, is set aside, and that call fails.
 */
struct store *store_open(const char *folder, struct error *err);
void store_close(struct store *store);

/* After a commit, the data survives any kill. After a sync, it survives a power cut too. */
int store_commit(struct store *store, struct error *err);
void store_sync(struct store *store);
bool store_needs_sync(const struct store *store);

/* Whether the file that we opened is still in its place. */
bool store_exists(const struct store *store);

/* Random, and fixed at creation: it keeps apart the job folders of stores whose ids overlap. */
const char *store_tag(const struct store *store);

/* Small named objects. The caller owns what is read, which is NULL if there is none. */
json_t *store_setting(struct store *store, const char *name);
void store_set(struct store *store, const char *name, const json_t *value);

struct batch_record {
    int64_t id;
    bool lone;           /* one job, whose number is 0; otherwise they are numbered from 1 */
    int64_t size;        /* in jobs */
    enum job_state rest; /* the state of the jobs that have no row */
    enum job_reason rest_reason;
    bool ready; /* its dependencies have been met, whatever has become of them since */
    double submitted, finished; /* the latter is 0 while any job is not final */
    int64_t context;
};

/* What a batch is stored with, once. Batches that have the same context share it. */
enum batch_part { PART_SPEC, PART_TRIALS, PART_CONTEXT, PART_COUNT };

/* Sets the record's id and context. */
void store_add_batch(struct store *store, struct batch_record *batch, int64_t nonce,
                     json_t *const parts[PART_COUNT]);
void store_update_batch(struct store *store, const struct batch_record *batch);
void store_remove_batch(struct store *store, const struct batch_record *batch);
bool store_read_batch(struct store *store, int64_t id, struct batch_record *batch);
json_t *store_read_part(struct store *store, const struct batch_record *batch,
                        enum batch_part part);

/* The id of a recent batch that was added with this nonce, or 0. */
int64_t store_find_nonce(struct store *store, int64_t nonce);

/* The first id after `after` whose batch is unfinished, or finished after `since`; 0 for none. */
int64_t store_next_batch(struct store *store, int64_t after, double since);

void store_write_job(struct store *store, const struct job_record *job);
bool store_read_job(struct store *store, struct job_id id, struct job_record *job);

/* Counts a batch's rows by state. Returns the highest number that has one, or -1. */
int64_t store_count_jobs(struct store *store, int64_t batch, int64_t counts[JOB_STATE_COUNT]);

/* The first number, from `from` on, with a row in one of the states (a bit each); -1 for none. */
int64_t store_next_job(struct store *store, struct job_id from, unsigned states);

/* The first number, from `from` on, that has no row. */
int64_t store_next_unwritten(struct store *store, struct job_id from);
