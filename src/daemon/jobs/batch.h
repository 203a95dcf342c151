/*
 * A batch in memory. A job has a row in the store only once it differs from the rest of its batch,
 * so a batch of a million queued jobs costs no more than one job.
 */
#pragma once

#include "daemon/jobs/jobs.h"
#include "model/lease.h"
#include "model/request.h"
#include "sweep/trials.h"

/* Only launches and reports need these. They are read on demand, so a deep queue stays small. */
struct batch_detail {
    struct batch_spec spec;
    json_t *skipped; /* The indices of the trials that --skip-done left out, in rising order. */
    struct trials *trials;
    uint64_t history_key;
    bool complete; /* Otherwise it has only the spec, and these two may be reading the rest. */
    char *text;
    struct json_parser *parser;
};

/* How far a batch with --after-each has come through its trials. See followers.h. */
struct following {
    bool open;        /* It is among its leader's followers. */
    int64_t examined; /* It has looked at the trials up to this number. */
    bool caught_up;   /* It has looked at all that have ended, and is told of the others. */
    bool concluded;   /* It has dealt with the trials that ended without a row. */
    int64_t swept;    /* To that end, it has looked at its own jobs below this number. */
};

/* The batches that wait for jobs of one batch. See dependents.h. */
struct dependents {
    struct dependent {
        int64_t batch;   /* It is 0 once that batch has been told. */
        size_t index;    /* Which of its --after options this is. */
        size_t previous; /* One more than the position of the last entry for the same job, or 0. */
    } * all;
    size_t count;
    struct map latest; /* For a job's number, one more than the position of its last entry. */
};

/*
 * A set of options that jobs of a batch wait with. Revision 0 is the batch's own. A job has another
 * once it has been given options apart from the rest. See revision.h.
 */
struct revision {
    struct request request;
    struct demand demand;
    struct demand_group *group; /* NULL unless one of its jobs could start. */
    struct link group_link;
    gpuset scope_gpus; /* The submitter's GPUs, before --devices narrowed them. */
    struct batch *batch;
    int number;
    int generation;                /* How often its options have been replaced. */
    bool spare;                    /* No job has it, so it may be given other options. */
    struct revision_record record; /* It is zeroed for as long as the submission's options stand. */
    struct list queued;            /* Its resident jobs that are queued, in order of number. */
    struct link *queued_finger;    /* See base/sorted.h. */
    struct alarm *alarm;           /* NULL unless it waits for the time of --start-at. */
};

/* Unlike a timer, this keeps to the wall clock when that is set or the machine sleeps. */
struct alarm {
    ev_periodic watcher;
    struct revision *revision;
    struct link link;
};

struct batch {
    struct jobs *owner;
    struct batch_record record;
    enum batch_kind kind;
    struct revision base;     /* Revision 0. */
    struct revision **others; /* The revisions from 1 on. */
    int other_count;
    bool revisions_unsaved;
    char *parent;     /* The token of the attempt whose lease it divides, or NULL. */
    pid_t holder;     /* A process outside its tree that uses the lease, or 0. */
    uint64_t cluster; /* With --dask, this identifies the cluster. Otherwise it is 0. */
    bool for_head;    /* It is a single job that a head has delegated to this machine. */
    struct batch_detail *detail;
    char *warning; /* See batch_warn(). It is NULL if there has been none. */

    int64_t counts[JOB_STATE_COUNT];
    int64_t rowless;      /* How many jobs have no row. */
    int rowless_resident; /* How many of those are in `resident`. */
    int64_t last_row;     /* No job with a higher number has a row. */
    int64_t cursor;       /* Every job with a lower number has a row or is in `resident`. */
    struct map resident;  /* The queued and running jobs that are in memory, by number. */

    struct dependents dependents;
    struct prerequisites *prerequisites; /* NULL unless jobs of it wait for --after. */

    int64_t *ended; /* The numbers of the jobs that have ended since the batch was settled. */
    size_t ended_count;
    struct search *search; /* See search.h. It is NULL until a setting has to be drawn. */
    struct following following;

    struct link changed_link, finished_link, backlog_link, follower_link;
    bool in_changed, in_finished, in_backlog;
    const void *locked_by; /* See batch_lock(). */

    uint64_t sample_needed; /* Its jobs are not placed by an older sample of the GPUs than this. */
    double keep_until;      /* It stays in memory until then, while a client pages through it. */
    bool leaving;           /* The request that has locked it is about to remove it. */
    bool removed;           /* It was deleted from the store in this iteration. */
    bool halted;            /* Its first trials all failed, and some others are still held. */
    int64_t halting;        /* Unless this is 0, its queued jobs from here on are yet to be held. */
    bool suspended;         /* Its `berth run` was stopped with Ctrl-Z while it waited. */
};

static inline int64_t batch_first(const struct batch *batch)
{
    return batch->record.lone ? 0 : 1;
}

static inline bool batch_is_finished(const struct batch *batch)
{
    return job_count_in(batch->counts, JOB_STATES_UNFINISHED) == 0;
}

/* Whether it has finished, or has halted and has only held jobs left. */
static inline bool batch_is_at_end(const struct batch *batch)
{
    return job_count_in(batch->counts, JOB_STATES_ACTIVE) == 0 &&
           (batch->halted || batch->counts[JOB_HELD] == 0);
}

/* Returns NULL past the batch's last revision. */
static inline struct revision *batch_revision(struct batch *batch, int number)
{
    return number == 0                                  ? &batch->base
           : number > 0 && number <= batch->other_count ? batch->others[number - 1]
                                                        : NULL;
}

/* The key is made like a job's, from the batch's id and the revision's number. */
static inline int64_t revision_key(const struct revision *revision)
{
    return job_id_key((struct job_id){revision->batch->record.id, revision->number});
}

#define revisions_each(each, of)                                                                   \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration takes none */                     \
    for (struct revision *each = &(of)->base; each; (each) = batch_revision(of, (each)->number + 1))

/* Makes a batch with its request and its demand, which can be checked before it is added. */
struct batch *batch_create(struct jobs *jobs, const struct batch_spec *spec, struct error *err);
void batch_destroy(struct batch *batch);

/* Stores a new batch of `size` jobs, gives it an id, and takes it over. */
void batch_add(struct batch *batch, int64_t size, int64_t nonce, json_t *const parts[PART_COUNT]);

/* Returns NULL if there is no such batch. The result stays valid until the iteration ends. */
struct batch *batch_open(struct jobs *jobs, int64_t id);

/* Opens the first unfinished batch with a higher id than `after`, which may be NULL. */
struct batch *batch_next_unfinished(struct jobs *jobs, const struct batch *after);

/* Opens the batch of an id that a user typed, and checks that it has such a job. */
struct batch *batch_find(struct jobs *jobs, const char *text, struct job_id *id, struct error *err);

/* The result stays valid until jobs_settle(). */
const struct batch_detail *batch_detail(struct batch *batch);

/*
 * Reads the detail ahead of that call, in slices if it has a long table. Returns true once it has.
 * An unfinished batch has its detail by the time that the queue is in memory.
 */
bool batch_load_detail(struct batch *batch, const struct slice *slice);

/* These are valid as long as the detail, and spare a sweep the reading of its trials. */
const struct batch_spec *batch_spec(struct batch *batch);
json_t *batch_template(struct batch *batch);
uint64_t batch_history_key(struct batch *batch);

/* Returns the index among the batch's trials of the job with this number. */
int64_t batch_trial(struct batch *batch, int64_t number);

/* Returns the id by which a job knows itself. For a delegated job, that is its id at the head. */
struct job_id batch_own_id(struct batch *batch, int64_t number);

/* Returns a job's folder, which the caller frees. All attempts for one head's job share it. */
char *batch_folder(struct batch *batch, int64_t number);

/* Returns that folder, or the one on the machine that ran the job last. */
char *batch_folder_in_use(struct batch *batch, int64_t number);

/*
 * Returns the log of the latest run of --on-end, which the caller frees, or NULL if there is none.
 */
char *batch_hook_log(const struct batch *batch);

/* Has the next jobs_settle() look at the batch. */
void batch_mark_changed(struct batch *batch);

/*
 * A request locks the batches that it changes, as it may take several iterations. A locked batch
 * stays in memory, starts no job, and draws no conclusion from the batches that it runs after.
 */
void batch_lock(struct batch *batch, const void *request);
void batch_unlock(struct batch *batch);

static inline void batch_set_leaving(struct batch *batch)
{
    batch->leaving = true;
}

static inline void batch_await_sample(struct batch *batch, uint64_t sample)
{
    batch->sample_needed = sample;
}

static inline void batch_keep_until(struct batch *batch, double time)
{
    batch->keep_until = time > batch->keep_until ? time : batch->keep_until;
}

/* Takes over the text. Those who follow the batch are told of its first warning. */
void batch_warn(struct batch *batch, char *text);

static inline void batch_set_suspended(struct batch *batch, bool suspended)
{
    batch->suspended = suspended;
    batch_mark_changed(batch);
}

/* The rest is for this folder alone. */

/* Returns the revision's record, or else the submission's options. The members are borrowed. */
static inline struct revision_record revision_record_in(const struct revision *revision,
                                                        const struct batch_spec *spec)
{
    return revision->record.options ? revision->record : revision_of_spec(spec);
}

/* Fills in a revision's request and demand from that. */
int revision_read(struct revision *revision, const struct batch_spec *spec, struct error *err);

/* Frees what a revision holds, but not the revision itself. */
void revision_clear(struct revision *revision);
void revision_drop_alarm(struct revision *revision);

/*
 * Adds the batch to the backlog, where it stays in memory until jobs.c has caught up with it. The
 * store must have enough for the next daemon to find the same work.
 */
void batch_defer(struct batch *batch);
void batch_undefer(struct batch *batch);

/* Keeps a finished batch in memory while work on it goes on in slices. */
void batch_keep_for_next_slice(struct batch *batch);

void batch_set_halted(struct batch *batch, bool halted);
void batch_list_if_finished(struct batch *batch);

/* Counts the jobs that have no row, given `counts` of those that have one. */
void batch_count_rowless(struct batch *batch);
void batch_drop_detail(struct batch *batch);
