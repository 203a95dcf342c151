/*
 * The calls by which a Python worker reads its own lease. libberth exports them for the package
 * that is installed with it. They are not in berth.h, and may change in any version.
 */
#pragma once

#include "driver/nvml.h"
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

struct worker_gpu {
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    uint64_t capacity; /* the total, less the driver's reserve if it reports one */
    uint64_t free;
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

/*
 * Returns the GPU that an entry of CUDA_VISIBLE_DEVICES names, or NULL if NVML cannot tell. That is
 * so for an index among GPUs of several models, unless CUDA_DEVICE_ORDER is PCI_BUS_ID.
 */
nvmlDevice_t berth_private_find_gpu(const char *name);

/* Reads the real GPU, whatever the guard shows this process. Returns false if the driver cannot. */
bool berth_private_measure_gpu(nvmlDevice_t device, struct worker_gpu *gpu);

/* Returns the bytes charged to any worker's ledger on a GPU, or 0 if the ledger has gone. */
uint64_t berth_private_charged(const char *ledger_path, const char *uuid);

#pragma GCC visibility pop
