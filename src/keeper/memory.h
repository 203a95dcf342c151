/* Reads from an attempt's ledger how much GPU memory it used, and whether it lacked any. */
#pragma once

#include "ledger/ledger.h"
#include "model/attempt.h"
#include "model/launch.h"

/* Adds the figures to the outcome, with a message if they explain the wait status `status`. */
void memory_add_outcome(struct outcome *outcome, struct ledger *ledger,
                        const struct launch_spec *spec, int status);
