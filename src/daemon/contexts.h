/*
 * What a CUDA context costs on each GPU. The least that has been measured is remembered, and is
 * what the guard charges from then on. Where the driver's pids do not say whose memory is whose,
 * the size is inferred from what comes and goes with a job that has the card to itself.
 */
#pragma once

#include "base/json.h"
#include "ledger/ledger.h"

struct daemon;
struct run;

struct context_watch {
    bool recalled; /* `size` has been read from the store */
    uint64_t size;

    bool unshared;      /* at most one job has used the card since these were taken */
    uint64_t idle_used; /* with none of ours there */
    size_t idle_processes;
    uint64_t inferred; /* a size that counts if the memory goes when the job does */
};

/* 0 if none has been measured. */
uint64_t context_size(struct daemon *daemon, int g);

void contexts_note_measured(struct daemon *daemon, int g, uint64_t size);

/* For a sample in which `jobs`, ours or another daemon's, hold memory on the GPU. */
void contexts_note_jobs(struct daemon *daemon, int g, const json_t *reading, int jobs);

/*
 * For the only such job, if the driver lists nothing under it. Charges it the memory that came with
 * it, and returns what it holds after that.
 */
uint64_t contexts_infer(struct daemon *daemon, int g, const json_t *reading, struct run *run,
                        const struct ledger_account *account);
