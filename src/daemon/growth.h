/* Carries out the policy for auto leases, through their ledgers. */
#pragma once

#include "daemon/run.h"

/* Reads an auto run's ledger. It does nothing for other runs. */
void growth_observe(struct daemon *daemon, struct run *run);

/* Grows, shrinks and restarts, until the policy has no more to say. */
void growth_tend(struct daemon *daemon);

/* Tells the guards of the world's auto runs what their cards can spare, and what they may try. */
void growth_advise(const struct machine_view *view);

/* Takes a last reading of a run that has ended. */
void growth_conclude(struct run *run);
