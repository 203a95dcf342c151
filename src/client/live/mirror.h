/* A copy of the views of one batch's jobs, which is kept current at the cost of what changes. */
#pragma once

#include "client/live/changes.h"

/*
 * It has every job that has begun, and the next 10,000 that wait. It leaves out those that a search
 * has yet to draw. Its views have only the members that the results need.
 */
struct mirror {
    json_t *batch;   /* the batch's view, which even a single job has */
    json_t *jobs;    /* the views by id, in the order in which they came */
    json_t *changed; /* those that the last mirror_update() read */
    bool shrunk;     /* That call dropped jobs, as the batch has become smaller. */

    struct label id;
    struct change_feed feed;
    int64_t listed; /* The batch's first so many jobs have been read. */
    int64_t begun;
};

/*
 * Makes a mirror of the batch that a view is of, or is in. It borrows the client, and must stay in
 * its place. Free it even on failure.
 *
 * The process keeps the batch that was opened last, so opening that again costs only its changes.
 * Any thread may call this.
 */
int mirror_open(struct mirror *mirror, struct berth *client, const json_t *view, struct error *err);
void mirror_free(struct mirror *mirror);

/* Does the slow part of a later mirror_open(). A failure is left for that to report. */
void mirror_read_ahead(struct berth *client, const json_t *view);

int mirror_update(struct mirror *mirror, struct error *err);
