/*
 * Ending with a Slurm allocation. The daemon is detached, so where Slurm finds a job's processes by
 * descent, it is neither signalled nor killed. It therefore watches the allocation's anchors: the
 * slurmstepd of each step on this node, or salloc. When the last has gone, or one sends SIGTERM, it
 * cancels what waits, interrupts what runs, and exits once that has ended.
 *
 * With no anchor in sight, as where /proc hides root's processes, only Slurm's signal ends it.
 */
#pragma once

#include "daemon/daemon.h"

/* Fails if a daemon has seen this allocation end, and no step has begun here since. */
int allocation_check(const struct home *home, struct error *err);

/* Does nothing outside Slurm. Call it once the loop watches SIGTERM. */
void allocation_start(struct daemon *daemon);

/* Takes a SIGTERM that Slurm sent as the allocation's end. Returns false for any other. */
bool allocation_take_signal(struct daemon *daemon);

/* Winds up the work if the allocation is ending. Call it before anything may start. */
void allocation_tend(struct daemon *daemon);

/* Refuses new work if the allocation is ending. */
int allocation_admit(const struct daemon *daemon, struct error *err);
