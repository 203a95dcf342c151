/* Opens and closes clusters as their work comes and goes, and gives up on silent machines. */
#pragma once

#include "daemon/cluster/cluster.h"

/* Set `jobs` before calling this. */
void clusters_init(struct clusters *clusters);

/* Delegates jobs and sends the plans. `jobs_changed` says that the queue may differ from before. */
void clusters_run(struct clusters *clusters, bool jobs_changed);

/* Has the running jobs of a batch ended. Unless `id.number` is 0, only that job. Returns how many.
 */
int64_t clusters_stop(struct clusters *clusters, struct job_id id, enum stop why);

/* Prepares the relays for the daemon's exit. The machines go on with what they were sent. */
void clusters_dismiss(struct clusters *clusters);
