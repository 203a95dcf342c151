/*
 * Records which trials have finished, for --skip-done. The record is in the history, so that it
 * reaches the user's other hosts and allocations.
 */
#pragma once

#include "daemon/jobs/batch.h"

/* Adds to a trial's entry of the history what marks it as finished. */
void finished_mark(json_t *entry, struct batch *batch, int64_t number);

/* Takes back the marks of a trial that is retried or removed. A `number` of 0 stands for all. */
void finished_retract(struct batch *batch, int64_t number);

/* Looks for a new sweep's trials that have finished before. The arguments must outlast it. */
struct finished_search *finished_search_create(const struct batch *batch,
                                               const struct trials *trials, uint64_t history_key);
void finished_search_destroy(struct finished_search *search);

/* Returns their indices in rising order, which the search owns, or NULL if the slice ended first.
 */
json_t *finished_search_run(struct finished_search *search, const struct slice *slice);
