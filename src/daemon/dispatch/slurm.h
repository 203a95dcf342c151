/*
 * Ends the daemon's work when its Slurm allocation ends.
 *
 * The daemon is detached, so a Slurm that finds a job's processes by descent never signals it. The
 * daemon therefore watches the allocation's own processes, which are the slurmstepd of each step on
 * this node, or salloc. When the last has gone, the daemon cancels the jobs that wait and
 * interrupts those that run. It exits once they have ended.
 *
 * The same happens at a SIGTERM to the daemon in the batch step. A SIGTERM to any other step, or
 * one that a command reports, ends that step's work, and the rest only if squeue confirms the end.
 *
 * If /proc hides root's processes, the daemon sees none of them, and only a signal ends it.
 */
#pragma once

#include "daemon/dispatch/slurm_steps.h"

struct slurm {
    struct attempts *attempts;
    struct process watched; /* The allocation's youngest process. Its pid is 0 if none was found. */
    struct slurm_steps steps;
    ev_io query; /* It is active while squeue is being asked. */
    bool ending;
    double exit_at; /* Once nothing runs, the daemon waits for its clients until this time. */
    ev_timer timer;
};

/* Fails if a daemon has seen this allocation end, and no step has begun on this node since. */
int slurm_check(const struct home *home, struct error *err);

/* Does nothing outside Slurm. Call it once the loop watches SIGTERM and SIGINT. */
void slurm_init(struct slurm *slurm, struct attempts *attempts);

/* If Slurm sent the latest SIGTERM, acts on it and returns true. */
bool slurm_take_signal(struct slurm *slurm);

/* Acts on a warning or a SIGTERM that a command in this step got from Slurm. */
int slurm_take_report(struct slurm *slurm, const char *step, int64_t signal, struct error *err);

/* Cancels every waiting job if the allocation is ending. Call it before any job may start. */
void slurm_cancel_waiting(struct slurm *slurm);

/* Refuses new work if the allocation is ending. */
int slurm_admit(const struct slurm *slurm, struct error *err);

/* Whether the allocation's work has ended, and the daemon should exit. */
bool slurm_is_over(const struct slurm *slurm, bool has_clients);
