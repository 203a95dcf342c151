/* Starts the first process of an attempt, which is called its leader. */
#pragma once

#include <signal.h>

#include "model/launch.h"

/* Builds the job's whole environment. */
void launch_environment(const struct launch_spec *spec, const struct launch_context *context,
                        struct strings *env);

/*
 * With an `output` descriptor, the leader gets the submitter's settings and its own process group.
 * With -1, it stays in the caller's group and keeps the caller's settings. `mask` is its signal
 * mask. On failure, errno is ENOENT only if the command was not found.
 */
pid_t spawn_leader(const struct launch_spec *spec, const struct launch_context *context, int output,
                   const sigset_t *mask, struct error *err);
