/*
 * The jobs that could start. Batches that ask for the same resources form a demand group, in which
 * the oldest comes first. If the first job of a group does not fit, no later one does, so the
 * scheduler sees only the first. A decision is therefore as quick with a million jobs as with one.
 */
#pragma once

#include "daemon/jobs/job.h"

/* Auto jobs of one group differ in size, so the scheduler sees this many of them. */
enum { AUTO_LOOKAHEAD = 12 };

struct demand_group {
    uint64_t key;
    struct list batches;
    struct link link;
};

/* Adds the batch to its group if one of its jobs could start now, and removes it otherwise. */
void queue_update(struct batch *batch);

/* Identifies the batch's group, whether or not the batch is in it now. */
uint64_t group_key(struct batch *batch);

struct batch *group_head(const struct demand_group *group);

/*
 * Counts the group's jobs that could start now, or returns 0 if it has too many batches to count.
 */
int64_t group_queued(const struct demand_group *group);

/* Fills `front` with the jobs of the group that the scheduler sees. Returns how many there are. */
size_t group_front(const struct demand_group *group, struct job *front[AUTO_LOOKAHEAD]);
