/*
 * Decides which --preemptible jobs give way to waiting jobs of higher priority. It ends as few as
 * it can, and of those the youngest. It ends none unless a waiting job could then start.
 */
#pragma once

#include "sched/sched.h"

struct preemption {
    struct active_lease *victim;
    uint64_t for_job; /* The submit_order of the first waiting job of the group that gets room. */
};

/*
 * Call this when sched_place() has found that none of the candidates can start, and has sorted
 * them. Jobs that are ending count as gone, so a repeated call ends no further job for the same
 * need. Returns the length of `*preemptions`, which the caller frees.
 */
size_t sched_preempt(const struct machine_view *view, struct candidate *const *candidates,
                     size_t count, double now, struct preemption **preemptions);
