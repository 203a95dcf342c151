/* Checks the options by which a submission depends on the trials of other batches, or on its own.
 */
#pragma once

#include "daemon/jobs/batch.h"
#include "sched/sched.h"

/*
 * Checks --optimize and the options that go with it, and adds to the reply's "notices". `size` is
 * the number of the batch's jobs, and is lowered if earlier sweeps have left fewer to try.
 */
int check_search(const struct batch *batch, const struct trials *trials, const char *origin,
                 bool dry_run, int64_t *size, json_t *reply, struct error *err);

/*
 * Checks --after-each, and sets `size` to the number of trials that it follows. The reply gets the
 * names of their "placeholders", and in a dry run the first "planned" jobs.
 */
int check_after_each(const struct batch *batch, const struct trials *trials, bool dry_run,
                     int64_t *size, json_t *reply, struct error *err);

/* Warns of a search that would start most of its trials before any of them has ended. */
void warn_if_too_parallel(const struct batch *batch, int64_t size, int64_t repeats,
                          const struct machine_view *view, json_t *reply);
