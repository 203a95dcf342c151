/* Explains the jobs of a batch with --dask, as views/why.h does the others. */
#pragma once

#include "daemon/cluster/delegation.h"

uint64_t explain_delegated(struct buffer *out, const struct delegation *delegation);

/* The job must be queued and free to start, but not yet delegated. */
uint64_t explain_undelegated(struct buffer *out, const struct clusters *clusters,
                             const struct job *job);
