/* What `berth sweep` prints once the sweep has ended. */
#pragma once

#include "cli/command.h"

/* `answer` is that of the submission. */
int print_sweep_summary(struct invocation *invocation, const json_t *answer, struct error *err);
