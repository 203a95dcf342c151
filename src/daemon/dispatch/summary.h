/* What the command of --on-end is told of a batch that has finished or halted. */
#pragma once

#include "daemon/jobs/batch.h"

/* A batch has failed if any job has or it halted, and otherwise is cancelled if any job was. */
enum job_state state_at_end(const struct batch *batch);

/* Returns one line that is safe to show. The caller frees it. */
char *summarize_end(struct batch *batch);
