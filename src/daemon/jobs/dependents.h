/*
 * Links batches to the jobs that they name in --after. A dependency is read once, and again only
 * when its job has ended, so the cost follows the number of dependencies.
 */
#pragma once

#include "daemon/jobs/batch.h"

/* What a waiting batch knows of its dependencies. The indices are those of its request's list. */
struct prerequisites {
    size_t *unread; /* The indices of those to be read, the next one last. */
    size_t unread_count;
    size_t first_unmet;
    uint64_t revivals;   /* The count of struct jobs when it began to read. */
    int64_t failed_upto; /* One has failed, and so have its own jobs below this number. */
    bool met[];
};

/* Has a batch read all its dependencies anew. */
void prerequisites_open(struct batch *batch);
void prerequisites_close(struct batch *batch);

/* Takes the last of the unread indices off the list. */
void prerequisites_pop(struct batch *batch);

/* Has `dependent` read that dependency again when the job that it names in `batch` has ended. */
void dependents_add(struct batch *batch, const struct batch *dependent, size_t index);

/* Tells the batches that wait for this job, once. For 0, it tells all that wait for any. */
void dependents_wake(struct batch *batch, int64_t number);
