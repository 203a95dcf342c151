/* Carries out the policy for auto leases, through their ledgers. */
#pragma once

#include "daemon/run.h"

/* Reads an auto run's ledger. It does nothing for other runs. */
void growth_observe(struct daemon *daemon, struct run *run);

/* Grows, shrinks and restarts, until the policy has no more to say. */
void growth_tend(struct daemon *daemon);
