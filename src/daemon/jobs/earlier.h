/* Gathers what the sweeps that --learn-from names have to teach a search. */
#pragma once

#include "daemon/jobs/job.h"
#include "search/space.h"

struct earlier_counts {
    int64_t used;       /* The trials that the search learns from. */
    int64_t outside;    /* Those that have ended, but whose values are not in its space. */
    int64_t unfinished; /* Those that have yet to end. */
    int64_t taken;      /* The settings that it need not run again. */
};

/* The keys of earlier settings are below this. */
#define FIRST_OWN_KEY (UINT64_C(1) << 48)

struct lesson;

/*
 * Begins to gather for a batch, which need not have been added yet. `history_key` identifies its
 * command. The batch and its trials and space must outlast the lesson.
 */
struct lesson *lesson_create(const struct batch *batch, const struct trials *trials,
                             const struct space *space, uint64_t history_key);
void lesson_destroy(struct lesson *lesson);

/* Tells `tpe` of the earlier trials, unless it is NULL. Returns false if the slice ended first. */
bool lesson_teach(struct lesson *lesson, struct tpe *tpe, const struct slice *slice);

struct earlier_counts lesson_counts(const struct lesson *lesson);
