/*
 * The calls by which a Python worker reads its own lease. libberth exports them for the package
 * that is installed with it. They are not in berth.h, and may change in any version.
 */
#pragma once

#include "ledger/ledger.h"

/*
 * berth-lease stores the ledgers that it inherited in this variable. A worker that still has only
 * those ledgers was given none of its own.
 */
#define OUTER_LEDGER_VARIABLE "BERTH_OUTER_LEDGER"

/* Each member is a sum over the lease's GPUs. */
struct worker_reading {
    uint64_t allocated; /* contexts are not counted */
    uint64_t refusals;
};

#pragma GCC visibility push(default)

/* Returns the lease's ledger, or NULL if it has none. It stays open until the process ends. */
struct ledger *berth_private_ledger(void);

void berth_private_read(struct ledger *ledger, struct worker_reading *reading);

/*
 * Describes a refused allocation. Returns NULL if there was none, or if the worker has allocated
 * memory since then. The caller frees the text.
 */
char *berth_private_explain_refusal(struct ledger *ledger);

/*
 * Makes a ledger that allows this fraction of each GPU, for a worker that another scheduler placed.
 * Returns a path to the ledger, or NULL on failure. The path is valid as long as this process
 * lives. The caller frees the string.
 */
char *berth_private_cap(double fraction);

#pragma GCC visibility pop
