/*
 * The jobs that could start. Batches that ask for the same thing share a lane, oldest first: if the
 * head of a lane does not fit, nothing behind it does, so only heads are shown to the scheduler.
 * That keeps a decision as quick with a million jobs waiting as with one.
 */
#pragma once

#include "daemon/job.h"

/* Auto jobs differ in size, so a lane of them shows this many. */
enum { AUTO_LOOKAHEAD = 12 };

struct lane {
    uint64_t key;
    struct list batches;
    struct link link;
};

/* Puts the batch in its lane, or takes it out, as its jobs, dependencies and limit now require. */
void queue_update(struct daemon *daemon, struct batch *batch);

/* Names the batch's lane, whether or not the batch is in it now. */
uint64_t lane_key(struct daemon *daemon, struct batch *batch);

struct batch *lane_head(const struct lane *lane);

/* Gives the jobs at the front of a lane, and returns how many. */
size_t lane_front(const struct lane *lane, struct job *front[AUTO_LOOKAHEAD]);
