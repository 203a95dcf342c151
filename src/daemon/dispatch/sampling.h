/* Decides when to sample the GPUs. With no GPU work, the daemon takes no samples. */
#pragma once

#include "daemon/dispatch/dispatcher.h"

void sampling_init(struct dispatcher *dispatcher);

/* Call it at the end of each iteration. It asks for a sample that is wanted, and times the next. */
void sampling_plan(struct dispatcher *dispatcher);
