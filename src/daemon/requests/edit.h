/*
 * Changes the options of work for `berth edit`, `retry` and `requeue`. An edit is planned, and may
 * be refused, before anything is changed.
 */
#pragma once

#include "daemon/requests/client.h"

struct edit {
    struct server *server;
    struct batch *batch;
    const json_t *request; /* Its "options" are the changes: see model/edit.h. */
    json_t *reply;
    json_t *additions; /* The edits of one request note in this object which revisions they add. */

    struct selection selection; /* The jobs whose options change, apart from those of EDIT_BATCH. */

    /* edit_plan() sets these. Each array has an entry, which may be NULL, for each revision. */
    struct revision **replacements; /* The drafts that replace revisions. */
    struct revision **successors;   /* The drafts that selected jobs move to. */
    bool *selected;                 /* Whether a selected job has the revision. */
    int revision_count;
    bool applies; /* Some job is selected. */
    bool whole;   /* Every job is selected, so the options of the batch itself change. */
    int64_t size; /* The size that --max-trials gives the batch, or 0. */

    struct selection planned, applied; /* The passes over the selected jobs. */
    bool begun;                        /* What concerns the batch as a whole has been applied. */
};

/*
 * Set the first six members, and keep the batch locked. These return ANSWER_LATER if the slice ends
 * first, and must then be called again. Free the edit afterwards, even on failure.
 */
int edit_plan(struct edit *edit, const struct slice *slice, struct error *err);
int edit_apply(struct edit *edit, const struct slice *slice);
void edit_free(struct edit *edit);
