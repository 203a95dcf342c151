/*
 * Runs the commands of --on-end. A run is stored in the commit that ends its batch, and is started
 * after that commit. It stays in the store until its log exists, which proves that it has begun.
 */
#pragma once

#include "daemon/jobs/batch.h"

struct hooks {
    struct jobs *jobs;
    struct list due;
    ev_timer timer;
};

/* Takes up the runs that an earlier daemon has left in the store. */
void hooks_init(struct hooks *hooks, struct jobs *jobs);

/* Stores a run for a batch that has just finished or halted. */
void hooks_add(struct hooks *hooks, struct batch *batch);

/* Call it only after a commit. */
void hooks_start(struct hooks *hooks);
