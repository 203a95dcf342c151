/* Which jobs have changed lately, so that a client can ask for those alone. */
#pragma once

#include "daemon/jobs/jobs.h"

/* An id with the number 0 stands for a single job, or for all of a batch's jobs without a row. */
void changes_note(struct jobs *jobs, struct job_id id);
