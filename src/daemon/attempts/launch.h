/* Starts an attempt under a lease that the scheduler has chosen. */
#pragma once

#include "daemon/attempts/attempt.h"

/*
 * Returns false, and leaves the job queued, if no keeper is available or another daemon has just
 * claimed one of the GPUs. The caller must then decide again.
 */
bool attempt_start(struct attempts *attempts, struct job *job, const struct machine_view *view,
                   const struct lease *lease);
