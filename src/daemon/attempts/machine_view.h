/* Builds the scheduler's view of the GPUs and of the leases on them. */
#pragma once

#include "daemon/attempts/attempt.h"

/* With a `parent`, the view shows only that attempt's lease, and the attempts that divide it. */
void machine_view_build(struct machine_view *view, const struct attempts *attempts,
                        const struct attempt *parent);
void machine_view_free(struct machine_view *view);

/* Whether the batch's jobs belong in the view for this `parent`, which may be NULL. */
bool batch_is_inside(const struct batch *batch, const struct attempt *parent);
