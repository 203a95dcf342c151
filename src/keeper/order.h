/*
 * An order tells a keeper to run one attempt. It is the daemon's "start" message:
 *
 *   token, job, attempt   who it is; `berth cap` has none of these
 *   command               an array
 *   context               the submitter's env, cwd, umask, nice and limits; left out of the
 *                         message where the keeper has it already
 *   env                   NAME=VALUE from --env
 *   kind, gpu_mem         "cpu", "whole", "share" or "auto", and the size of a share
 *   indices, uuids        the visible GPUs, the lease's own first; indices only where they are safe
 *   own_uuids             the lease's own
 *   ledger                its path, if the guard is to be loaded
 *   cpus                  the CPUs to run on
 *   claims                names to publish while it runs
 *   quiet_period          how often to report how long it has been quiet
 *   port, folder, log, timeout, grace, step, watch, last
 *
 * The outcome has token, ended, and any of exit_code, signal, stopped, launch_error, metrics,
 * gpu_mem_peak, refusals, card_refusals, refused_need, misled, escaped and message.
 */
#pragma once

#include <signal.h>

#include "base/json.h"

/* The job's whole environment. */
void order_environment(const json_t *order, const json_t *context, struct strings *env);

/*
 * Starts the leader. With an `output` descriptor it is a queued job, which gets the submitter's
 * setting and a process group; with -1 it stays in the caller's. `mask` is its signal mask.
 * On failure errno is ENOENT only if the command was not found.
 */
pid_t order_spawn(const json_t *order, const json_t *context, int output, const sigset_t *mask,
                  struct error *err);
