/*
 * Learns how much memory a CUDA context takes on each GPU. The smallest measurement is stored, and
 * the guard charges that from then on. Where the driver's pids do not show whose memory is whose,
 * the size is inferred from the memory that appears and disappears with a job that runs alone.
 */
#pragma once

#include "base/json.h"
#include "ledger/ledger.h"

struct context_sizes {
    bool loaded; /* `size` has been read from the store. */
    uint64_t size;

    uint64_t idle_used;    /* The GPU's used memory when it last had no job. */
    size_t idle_processes; /* The number of its processes at that time. */
    bool unshared;         /* At most one job has used the GPU since then. */
    uint64_t inferred;     /* This size is accepted if the memory is freed when the job ends. */
};

struct attempts;
struct attempt;

/* Returns 0 if no context has been measured on this GPU. */
uint64_t context_size(struct attempts *attempts, int g);

void contexts_note_measured(struct attempts *attempts, int g, uint64_t size);

/* Call it for each sample, with the number of jobs of any daemon that hold memory on the GPU. */
void contexts_note_jobs(struct attempts *attempts, int g, const json_t *reading, int jobs);

/*
 * Call it if the attempt is the only such job, and the driver lists none of its processes. It
 * charges the attempt the memory that appeared with it, and returns what the attempt then holds.
 */
uint64_t contexts_infer(struct attempt *attempt, int g, const json_t *reading,
                        const struct ledger_account *account);
