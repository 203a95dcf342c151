/* Tells whether two trials ran the same thing. The history stores these, so they never change. */
#pragma once

#include "daemon/jobs/batch.h"

uint64_t hash_pair(const char *name, const char *value);
uint64_t hash_params(const json_t *params);

/* Besides the command, these decide what a trial runs. A hash keeps secrets out of the history. */
int64_t hash_settings(const struct request *request, const struct trials *trials);

/* Does the same for the options that a job last ran with. Its batch must have trials. */
int64_t hash_job_settings(struct batch *batch, int64_t number);
