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

/*
 * Tells `tpe` of the earlier trials, unless it is NULL. The batch need not have been added yet.
 * `history_key` identifies its command.
 */
struct earlier_counts earlier_teach(const struct batch *batch, const struct trials *trials,
                                    uint64_t history_key, struct tpe *tpe);
