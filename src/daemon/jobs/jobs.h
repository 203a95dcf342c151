/*
 * The batches and jobs that are in memory. This folder changes their states and keeps them in queue
 * order. It starts no process and knows nothing of attempts in progress.
 */
#pragma once

#include "base/map.h"
#include "daemon/loop/task.h"
#include "machine/machine.h"
#include "model/home.h"
#include "store/store.h"

struct jobs {
    struct loop *loop;
    const struct home *home;
    struct store *store;
    struct machine *machine; /* Reading a stored GPU's UUID adds that GPU to it. */

    struct map batches;   /* By id. It has every unfinished batch, and any that was just opened. */
    struct list changed;  /* The batches that await jobs_settle(). */
    struct list finished; /* The batches that await jobs_drop_finished(). */
    ev_timer drop_timer;

    bool loading;         /* Until this ends, `batches` lacks some that are unfinished. */
    struct job_id loaded; /* The queued jobs before this one are in memory. */

    struct list backlog; /* The batches with work that may be long: see batch_defer(). */
    struct task backlog_task;
    struct task purge_task; /* It deletes the rows of batches that have been removed. */
    size_t undecided;       /* How many batches have dependencies that they have yet to read. */
    uint64_t revivals;      /* How often jobs have been retried, or added to a batch. */
    uint64_t removals;      /* How many batches have been removed. */

    struct map followers; /* For a leader's id, a struct list. See daemon/jobs/followers.h. */

    struct list groups;         /* See daemon/jobs/queue.h. */
    struct list distant_groups; /* The groups that are too far back for the scheduler to see. */
    struct list cluster_groups; /* The groups with --dask, which take nothing of this machine. */
    struct map groups_by_key, lanes_by_key;
    struct list alarms; /* One for each revision whose queued jobs wait for --start-at. */
    int64_t
        changes_for_heads; /* How often a job that runs for a head has had urgent news for it. */

    struct changes *changes; /* See daemon/jobs/changes.h. */

    size_t halted; /* How many batches are halted. */
    bool paused;
    gpuset paused_gpus;
};

/* Set the first four members before calling this. It reads from the store what is paused. */
void jobs_init(struct jobs *jobs);

/* Brings the queue that the store has into memory. A deep one takes several iterations. */
void jobs_load(struct jobs *jobs);

void jobs_set_paused(struct jobs *jobs, bool all, gpuset gpus);

/*
 * Updates the end time and the place in the queue of each batch that changed. It also works through
 * the backlog, but leaves to later iterations what does not fit in a slice.
 */
void jobs_settle(struct jobs *jobs);

/* Frees the finished batches, and posts EVENT_BATCH_CLOSED for each. */
void jobs_drop_finished(struct jobs *jobs);

struct batch;
struct selection;

/* Does what batch_apply_to() does for ON_RETRY, and withdraws what those jobs had shown. */
bool jobs_retry(struct batch *batch, struct selection *selection, const struct slice *slice);

/* Returns true once the batches that run after a finished batch have seen how it ended. */
bool jobs_prepare_removal(struct batch *batch, const struct slice *slice);

/* Then this deletes it from the store. */
void jobs_remove(struct batch *batch);
