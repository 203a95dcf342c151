/* Checks a submission with --optimize, --rank-by or --mean-over. */
#pragma once

#include "daemon/jobs/earlier.h"
#include "sched/sched.h"

/*
 * Checks --optimize and the options that go with it, and adds to the reply's "notices". `size` is
 * the number of the batch's jobs, and is lowered if earlier sweeps have left fewer to try.
 * `lesson` has read those sweeps, or is NULL without --learn-from.
 */
int check_search(const struct batch *batch, const struct trials *trials,
                 const struct lesson *lesson, bool dry_run, int64_t *size, json_t *reply,
                 struct error *err);

/* Warns of a search that would start most of its trials before any of them has ended. */
void warn_if_too_parallel(const struct batch *batch, int64_t size, int64_t repeats,
                          const struct machine_view *view, json_t *reply);

/* Works out the size of a search that is given another --max-trials. It may add a notice. */
int plan_search_size(struct batch *batch, const char *max_trials, int64_t *size, json_t *reply,
                     struct error *err);
