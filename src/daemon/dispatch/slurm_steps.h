/*
 * Applies the signals that Slurm sends to one step of an allocation to that step's work, which is
 * what was queued from it. A `berth run` is left out, because it is inside its step.
 *
 * Where Slurm tracks processes by cgroup, the daemon and all queued jobs are inside the step that
 * started the daemon. Where it tracks them by descent, they are inside none.
 */
#pragma once

#include <signal.h>

#include "daemon/attempts/attempt.h"

struct slurm_steps {
    struct attempts *attempts;

    /* For each warning: when the daemon got it itself, and the steps whose commands got it. */
    volatile double warned_at[NSIG];
    struct strings warned[NSIG];
    ev_timer relay_timer;
    double relay_began;

    pid_t ending;      /* The slurmstepd that has told the daemon's own step to end, or 0. */
    double hold_until; /* If that step lives so long, its SIGTERM was only a warning. */
};

void slurm_steps_init(struct slurm_steps *steps, struct attempts *attempts);

/* Notes that a warning reached the daemon, and so its jobs too. A signal handler may call it. */
void slurm_steps_note_warning(struct slurm_steps *steps, int signal);

/* Soon sends a warning to every process of the step's jobs, unless Slurm has reached them. */
void slurm_steps_relay_warning(struct slurm_steps *steps, const char *step, int signal);

/* Cancels the step's work, as `berth cancel` would. */
void slurm_steps_end(struct slurm_steps *steps, const char *step);

/* Slurm may kill the daemon with its own step, so no queued job starts until that is decided. */
void slurm_steps_hold(struct slurm_steps *steps, pid_t slurmstepd);

/* Lets jobs start again once that step has gone, or shows that it goes on. Call it regularly. */
void slurm_steps_review_hold(struct slurm_steps *steps);
