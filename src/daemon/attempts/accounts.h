/*
 * Compares the attempts' ledgers with the driver's figures in each sample. Memory that the guard
 * cannot see is then charged to the job that holds it, and the rest counts as foreign.
 */
#pragma once

#include "base/map.h"
#include "daemon/attempts/contexts.h"
#include "daemon/attempts/host.h"

struct gpu_account {
    uint64_t escaped;       /* The memory held here by jobs whose lease is on another GPU. */
    uint64_t peer_contexts; /* The memory held here by jobs that have this GPU as a peer. */
    bool pids_in_doubt;     /* A job holds memory here, but the driver lists none of its pids. */

    /* After a job ends, the GPU takes no other job until the driver has freed its memory. */
    double clearing_until;  /* The wait ends at this time at the latest. It is 0 with no wait. */
    uint64_t clear_level;   /* The unexplained memory must fall to this. */
    uint64_t sample_needed; /* An older sample than this cannot end the wait. */

    struct context_sizes contexts;
};

struct accounts {
    struct gpu_account gpus[MAX_GPUS];
    struct host_account host;
    struct map recordings; /* By job_id_key(). See daemon/attempts/course.h. */
};

struct attempts;

/* Call the first just before the probe is asked for a sample, and the second with that sample. */
void accounts_prepare(struct attempts *attempts);
void accounts_reconcile(struct attempts *attempts, const json_t *sample);

/* Keeps new jobs off these GPUs until the memory of the job that has just ended is free. */
void accounts_await_memory(struct attempts *attempts, gpuset gpus);
