/*
 * The batches and jobs that are in memory. This folder changes their states and keeps them in queue
 * order. It starts no process and knows nothing of attempts in progress.
 */
#pragma once

#include "base/map.h"
#include "daemon/loop/loop.h"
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

    struct map followers; /* For a leader's id, a struct list. See daemon/jobs/followers.h. */

    struct list groups;         /* See daemon/jobs/queue.h. */
    struct list cluster_groups; /* The groups with --dask, which take nothing of this machine. */
    struct map groups_by_key;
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
void jobs_set_paused(struct jobs *jobs, bool all, gpuset gpus);

/* Updates the dependencies, the end time and the place in the queue of each batch that changed. */
void jobs_settle(struct jobs *jobs);

/* Frees the finished batches, and posts EVENT_BATCH_CLOSED for each. */
void jobs_drop_finished(struct jobs *jobs);

struct batch;
struct selection;

/* Does what batch_apply_to() does for ON_RETRY, and withdraws what those jobs had shown. */
int64_t jobs_retry(struct batch *batch, const struct selection *selection);

/* Cancels a batch's waiting jobs and deletes it from the store. None of its jobs may be running. */
void jobs_remove(struct jobs *jobs, struct batch *batch);
