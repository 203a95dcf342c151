/*
 * Which jobs have changed lately, so that a client can ask for those alone. Changes are numbered
 * from 0, and only the latest are kept. None is noted until a client has asked for them.
 */
#pragma once

#include "daemon/jobs/jobs.h"

/* An id with the number 0 stands for a single job, or for all of a batch's jobs without a row. */
void changes_note(struct jobs *jobs, struct job_id id);

/* Returns the number that the next change will have. From now on, changes are noted. */
int64_t changes_next(struct jobs *jobs);

/* Returns false if the change with this number has been forgotten, or has yet to happen. */
bool changes_get(const struct jobs *jobs, int64_t number, struct job_id *id);
