/*
 * Tells Slurm's signals from others. Slurm sends a warning, as for `sbatch --signal`, to every
 * process of a step, so berth's own processes get it along with the jobs that it is meant for.
 *
 * Outside an allocation no signal is Slurm's. A signal handler may call the tests of a sender.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The signals that serve as warnings and would end a process. The list ends with 0. */
extern const int slurm_warnings[];

/* Returns the id of the Slurm job that this process is in, or NULL. */
const char *slurm_job(void);

/* Returns the id of this process's step, which is "" in a batch script and in salloc's shell. */
const char *slurm_step(void);

/* If /proc hides the sender, any signal from root to another user counts as Slurm's. */
bool slurm_is_sender(pid_t sender, uid_t user);

/* Whether Slurm sent this as a warning, or the daemon passed such a warning on. */
bool slurm_is_warning(int signal, pid_t sender, uid_t user);

/* Whether this process is the batch script, which `--signal=B:...` signals without its children. */
bool slurm_may_single_out(pid_t sender);

/*
 * Slurm may signal a process long before its parent. This waits, for a bounded time, until any
 * signal that it has sent to a child of ours has been sent to us too.
 */
void slurm_await_signals(void);

/* Does nothing outside an allocation. It is not for a process that starts jobs. */
void slurm_ignore_warnings(void);
