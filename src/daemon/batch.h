/* A submission in memory: one job, or many that share a request. */
#pragma once

#include "daemon/daemon.h"
#include "model/request.h"
#include "sweep/trials.h"

enum batch_kind { BATCH_SUBMIT, BATCH_RUN, BATCH_LINES, BATCH_SWEEP };

enum readiness { DEPENDENCIES_UNMET, DEPENDENCIES_MET, DEPENDENCIES_FAILED };

/* What only launching and reporting need. It is read on demand, so a deep queue stays small. */
struct batch_detail {
    json_t *spec;
    json_t *skipped; /* the indices that --skip-done left out, rising */
    struct trials *trials;
    uint64_t history_key;
};

struct batch {
    struct batch_record record;
    enum batch_kind kind;
    struct request request;
    struct demand demand;
    gpuset scope_gpus; /* before --devices */
    char *parent;      /* the token of the lease that it divides, or NULL */
    pid_t holder;      /* a process outside its tree that uses the lease, or 0 */
    struct batch_detail *detail;

    int64_t counts[JOB_STATE_COUNT];
    int64_t unwritten;  /* how many jobs have no row */
    int64_t last_row;   /* no higher number has one */
    int64_t cursor;     /* every lower number has a row or is in `jobs` */
    int fresh;          /* how many in `jobs` have no row */
    struct map jobs;    /* by number: the queued and running ones that are in memory */
    struct list queued; /* by number */

    struct job_id *dependents; /* the batch that waits, and for which of our numbers; 0 for all */
    size_t dependent_count;
    uint64_t sample_needed; /* it waits for a look at the GPUs that is newer than itself */

    struct lane *lane;
    struct link lane_link, touched_link, spent_link;
    bool is_touched, is_spent;
    double keep_until; /* though spent, while a client pages through it */
    bool removed;      /* from the store, in this turn */

    struct keeper_link *keeper; /* for `berth run` */
    struct kin *kin;            /* for auto */
    struct halving *halving;    /* for --stop-early */

    bool halted; /* its first trials all failed, so the rest were held */
};

static inline int64_t batch_first(const struct batch *batch)
{
    return batch->record.lone ? 0 : 1;
}

static inline int64_t batch_end(const struct batch *batch)
{
    return batch_first(batch) + batch->record.size;
}

static inline int64_t batch_unfinished(const struct batch *batch)
{
    return batch->counts[JOB_HELD] + batch->counts[JOB_QUEUED] + batch->counts[JOB_RUNNING];
}

const char *batch_kind_name(enum batch_kind kind);
enum batch_kind batch_kind_named(const char *name);

/* Fills the request and the demand from a spec, which is how submit.c stores them. */
int batch_read_spec(struct daemon *daemon, struct batch *batch, const json_t *spec,
                    struct error *err);

/* Takes over a batch whose record has just been stored. */
void batch_add(struct daemon *daemon, struct batch *batch);
void batch_destroy(struct batch *batch);

/* NULL if there is none. It stays valid until the turn ends. */
struct batch *batch_open(struct daemon *daemon, int64_t id);

/* Opens the batch of an id that a user gave, and checks its number. */
struct batch *batch_find(struct daemon *daemon, const char *text, struct job_id *id,
                         struct error *err);

const struct batch_detail *batch_detail(struct daemon *daemon, struct batch *batch);

json_t *batch_params(struct daemon *daemon, struct batch *batch, int64_t number);
json_t *batch_command(struct daemon *daemon, struct batch *batch, int64_t number);

/* These paths hold the store's tag, since a store that is begun afresh uses the same ids again. */
char *job_folder(const struct daemon *daemon, struct job_id id);
char *batch_log_folder(const struct daemon *daemon, int64_t batch);
char *job_log(const struct daemon *daemon, struct job_id id, int attempt);

/* Moves all the jobs that have no row at once. */
void batch_change_rest(struct daemon *daemon, struct batch *batch, enum job_state state,
                       enum job_reason reason);

/* `blocker` is the dependency that decides, unless they are all met. */
enum readiness batch_readiness(struct daemon *daemon, struct batch *batch, struct job_id *blocker);

/* Touches the batches that run after this job or, for 0, after any of this batch. */
void batch_wake_dependents(struct daemon *daemon, struct batch *batch, int64_t number);

/* Marks it for batches_settle(), which draws the consequences of its jobs' changes. */
void batch_touch(struct daemon *daemon, struct batch *batch);
void batches_settle(struct daemon *daemon);
void batches_drop_spent(struct daemon *daemon);
