/*
 * This folder asks the policies in src/sched and src/sweep for decisions, and has attempts/ carry
 * them out. It also handles the events that the lower folders post.
 */
#pragma once

#include "daemon/dispatch/hooks.h"
#include "daemon/dispatch/learning.h"
#include "daemon/dispatch/pruning.h"
#include "daemon/dispatch/slurm.h"

struct dispatcher {
    struct attempts *attempts;
    struct hooks hooks;
    struct learning learning;
    struct pruning pruning;
    struct slurm slurm;
    struct task next_round; /* It has the next iteration start more jobs. */
    ev_timer sample_timer;
    double host_asked_at, ledgers_read_at;
};

void dispatcher_init(struct dispatcher *dispatcher, struct attempts *attempts);

/* Takes up the unfinished work in the store. Call it once the loop watches SIGTERM. */
void dispatcher_start(struct dispatcher *dispatcher);

/* Saves what has been learned, for the next daemon. */
void dispatcher_stop(struct dispatcher *dispatcher);

/* Draws every consequence of the iteration so far, resizes leases, and starts jobs. */
void dispatcher_run(struct dispatcher *dispatcher);
