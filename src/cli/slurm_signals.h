/*
 * Keeps a command alive through Slurm's warnings, and tells the daemon of them and of Slurm's
 * SIGTERM. The daemon and its jobs are often outside the step that Slurm signals.
 *
 * The signals are caught and not ignored, so a program that the command starts has the default
 * dispositions. Outside an allocation these calls do nothing.
 */
#pragma once

#include "model/home.h"

/* Any other signal acts as it did before the call. Call it again after setting a handler. */
void slurm_catch_signals(const struct home *home);

/*
 * After this call, the command outlives Slurm's SIGTERM, at which the daemon ends its work. That
 * keeps the step alive while the jobs save their state.
 */
void slurm_outlive_work(void);
