/*
 * Runs --optimize. The store holds each setting that has been drawn, and the jobs hold the results,
 * so what is in memory can be dropped at any time and is then built again.
 */
#pragma once

#include "daemon/jobs/score.h"

/*
 * Chooses and stores the values of a job that is about to start, unless it has them. Returns false
 * if the search has many results to read first. Its batch leaves the queue until it has.
 */
bool search_draw(struct job *job);

/* Whether it is still reading them. search_advance() goes on with that. */
bool search_is_opening(const struct batch *batch);
void search_advance(struct batch *batch, const struct slice *slice);

/* Takes note of the score of the setting that a job belongs to. */
void search_tell(struct batch *batch, int64_t number, const struct score *score);

/* Returns the batch's size, or less if sweeps that it waited for have left fewer settings. */
int64_t search_most_jobs(struct batch *batch);

/* Drops what is in memory. Call it when results are withdrawn, and before the batch is freed. */
void search_close(struct batch *batch);
