/*
 * Where a job's files are. The caller frees each path. The paths include the store's tag, because
 * a new store uses the same job ids again.
 */
#pragma once

#include "daemon/jobs/jobs.h"

char *job_folder(const struct home *home, const char *tag, struct job_id id);
char *logs_folder(const struct jobs *jobs);
char *batch_log_folder(const struct jobs *jobs, int64_t batch);
char *job_log(const struct jobs *jobs, struct job_id id, int attempt);

/* An attempt's log is this prefix, its number, and ".log". */
char *job_log_prefix(const struct jobs *jobs, struct job_id id);
