/* What an attempt's ledger says of it, and whether GPU memory is why it failed. */
#pragma once

#include "keeper/attempt.h"

/* Adds the figures to the outcome. Sets the attempt's message if they explain its end. */
void memory_add_outcome(struct attempt *attempt, struct ledger *ledger, json_t *outcome);
