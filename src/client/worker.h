/*
 * What a Python worker asks about its own lease. libberth exports these for the package that is
 * installed with it. They are not in berth.h, and may change with any version.
 */
#pragma once

#include "ledger/ledger.h"

/* berth-lease records the ledgers that it ran under, as a worker may be given none of its own. */
#define OUTER_LEDGER_VARIABLE "BERTH_OUTER_LEDGER"

/* Sums over the lease's GPUs. */
struct worker_reading {
    uint64_t allocated; /* contexts are not counted */
    uint64_t refusals;
};

#pragma GCC visibility push(default)

/* NULL if the lease has no ledger. It stays open for the life of the process. */
struct ledger *berth_private_ledger(void);

void berth_private_read(struct ledger *ledger, struct worker_reading *reading);

/* Puts a refused allocation in words, or returns NULL if there was none or the worker has allocated
 * since. The caller frees it. */
char *berth_private_explain_refusal(struct ledger *ledger);

/*
 * Makes a ledger that allows this fraction of each GPU, for a worker that another scheduler placed.
 * Returns a path to it that lasts as long as this process, or NULL. The caller frees the string.
 */
char *berth_private_cap(double fraction);

#pragma GCC visibility pop
