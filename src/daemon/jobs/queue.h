/*
 * The jobs that could start. Revisions that ask for the same resources form a demand group, in
 * which the oldest batch comes first. If the first job of a group does not fit, no later one does,
 * so the scheduler sees only the first. A decision is therefore as quick with a million jobs as
 * with one.
 *
 * Groups that differ only in priority, sizes of memory or command form a lane. The scheduler sees
 * only the first groups of each lane, so a decision is no slower if every job is a group by itself.
 */
#pragma once

#include "daemon/jobs/job.h"

/* Auto jobs of one group differ in size, so the scheduler sees this many of them. */
enum { AUTO_LOOKAHEAD = 12 };

enum { LANE_LOOKAHEAD = 64 };

struct demand_group {
    uint64_t key;
    struct list revisions;
    struct link *finger; /* See base/sorted.h. */
    struct link link;
    struct lane *lane; /* It is NULL with --dask. */
    struct link lane_link;
    bool distant; /* It is not among the first of its lane. */
};

/* Adds each revision to its group if one of its jobs could start now, and removes it otherwise. */
void queue_update(struct batch *batch);

/* Removes a revision from its group until the next queue_update(). */
void queue_leave(struct revision *revision);

/* Counts its queued jobs, less those that still wait for the trials that they follow. */
int64_t revision_queued(const struct revision *revision);

/* Whether the batch is out of the queue for a moment, while long work is done on it. */
bool batch_is_busy(const struct batch *batch);

/* Whether the time of --start-at has yet to come. */
bool revision_is_early(const struct revision *revision);

/* Identifies the revision's group, whether or not the revision is in it now. */
uint64_t group_key(const struct revision *revision);

struct revision *group_head(const struct demand_group *group);

/* Returns the first group of a distant group's lane. */
const struct demand_group *lane_head(const struct demand_group *group);

#define group_each(each, group) list_each (each, &(group)->revisions, struct revision, group_link)

/*
 * Counts the group's jobs that could start now, or returns 0 if it has too many batches to count.
 */
int64_t group_queued(const struct demand_group *group);

/* Fills `front` with the jobs of the group that the scheduler sees. Returns how many there are. */
size_t group_front(const struct demand_group *group, struct job *front[AUTO_LOOKAHEAD]);

/* Orders revisions by priority, and then by submission. */
bool queue_precedes(const struct revision *a, const struct revision *b);
