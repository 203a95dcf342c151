/*
 * Changes the options of a batch or of some of its jobs. A change first becomes a draft, which is a
 * revision that belongs to no job yet and can be checked. A running attempt is not affected, as it
 * has its own copy of the options that it started with.
 */
#pragma once

#include "daemon/jobs/job.h"

/* Each revision takes its own turn in every decision of the scheduler. */
enum { MAX_REVISIONS = 1000 };

/* The result stays valid until jobs_settle(), or until the revision is replaced. */
json_t *revision_options(const struct revision *revision);

/* Returns the revision's options and the GPUs that they resolve to. The caller frees the record. */
struct revision_record revision_copy_record(const struct revision *revision);

/* Takes over the record's members, even on failure. */
struct revision *draft_create(struct batch *batch, struct revision_record record,
                              struct error *err);
void draft_destroy(struct revision *draft);

/* Gives every job of a revision the draft's options. The draft is left with the old ones. */
void revision_replace(struct revision *revision, struct revision *draft);

/* Reads every row to mark the revisions that no job has. Returns how many are left. */
int revisions_mark_spare(struct batch *batch);

/* Stores the batch's revisions if they have changed. */
void revisions_save(struct batch *batch);

/* Returns the batch's revision with the draft's options, or NULL if it has none. */
struct revision *revision_find(const struct revision *draft);

/* Does the same, but adds a copy of the draft to the batch if need be. */
struct revision *revision_intern(const struct revision *draft);
