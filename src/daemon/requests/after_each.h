/* Checks a submission with --after-each. */
#pragma once

#include "daemon/jobs/batch.h"

/*
 * Sets `size` to the number of trials that it follows. The reply gets the
 * names of their "placeholders", and in a dry run the first "planned" jobs.
 */
int check_after_each(const struct batch *batch, const struct trials *trials, bool dry_run,
                     int64_t *size, json_t *reply, struct error *err);
