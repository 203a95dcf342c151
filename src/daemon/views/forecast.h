/*
 * When jobs are expected to start and end. This feeds the queue to sched/forecast.h, and gives each
 * result as a Unix time, or as NULL where there are no grounds for one.
 */
#pragma once

#include "daemon/attempts/attempt.h"

/*
 * One look ahead, which serves all the views of one reply. Set `attempts` and zero the rest. It is
 * worked out when first needed, and is valid until a job changes its state.
 */
struct outlook {
    const struct attempts *attempts;
    struct prospect **prospects; /* The revisions that it covers. */
    size_t count;
    struct map by_revision;
    bool gathered, played;
};

void outlook_free(struct outlook *outlook);

/* The number 0 stands for a whole batch, whose start is that of its next job. */
json_t *outlook_start(struct outlook *outlook, struct batch *batch, int64_t number);
json_t *outlook_end(struct outlook *outlook, struct batch *batch, int64_t number);

/* Returns a view with its "expected_end". The number 0 gives the batch, or a single job as that
 * job. */
json_t *view_with_end(struct outlook *outlook, struct batch *batch, int64_t number);
