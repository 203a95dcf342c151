/* Reads and resizes auto leases through their ledgers. sched/elastic.h is the policy for them. */
#pragma once

#include "daemon/attempts/attempt.h"
#include "sched/elastic.h"

static inline bool attempt_is_elastic(const struct attempt *attempt)
{
    return attempt->active.lease.kind == LEASE_AUTO && attempt->ledger;
}

/* Reads the attempt's ledger. Returns false if it is not elastic, or its ledger shows no GPU. */
bool elastic_observe(struct attempt *attempt);

/* Takes the last reading of an attempt that has ended. */
void elastic_conclude(struct attempt *attempt);

/* Returns what the attempt has used so far. The job's parameters are left empty. */
struct measurement elastic_measurement(const struct attempt *attempt);

/*
 * Call it before resizing leases. An auto lease without a ledger becomes a fixed share. Returns
 * whether the latest sample is recent enough to resize the others by.
 */
bool elastic_prepare(struct attempts *attempts);

/* Updates an elastic attempt's forecast, and the ceiling that its GPU now allows. */
void elastic_update(struct attempt *attempt, const struct machine_view *view,
                    struct forecast forecast);

/* Carries out an adjustment. Returns false if the view that it was based on is out of date. */
bool elastic_adjust(const struct adjustment *adjustment);

/* Tells the guard of each elastic attempt in the view how much room it has, and what it may try. */
void elastic_advise(const struct machine_view *view);
