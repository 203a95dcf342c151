/* A GPU under test, with its measurements and the one job that the checks run on it. */
#pragma once

#include "model/lease.h"
#include "selftest/jobs.h"

/* Two counts of the same memory may differ by this, from rounding, page tables or a desktop. */
#define MEMORY_TOLERANCE ((int64_t)(192 * MIB))

/* A GPU is idle if foreign processes hold less than this, as for a whole-GPU job. */
#define IDLE_FOREIGN_LIMIT ((int64_t)FOREIGN_ALLOWANCE)

struct target {
    struct session *session;
    const json_t *gpu; /* as `berth gpus --json` gave it */
    const char *label;
    struct reading idle; /* just before the latest job */

    /* The profile is measured without the guard, and is the same for GPUs of one model. */
    struct profile {
        bool known;
        int64_t total;       /* as CUDA reports it */
        int64_t context;     /* the size of one context */
        int64_t share, room; /* the share to test, and its size less a context */
        json_t *unsupported; /* maps a check's name to why the driver cannot run it */
    } profile;

    struct test_job job;
    json_t *opened;     /* the job's answer to "open" */
    int64_t uncharged;  /* the part of its context that berth has not charged; may be negative */
    bool driver_failed; /* its latest answer was an error from the driver */
};

/* Ends the job. Returns whether others have claimed the GPU or changed its usage since it began. */
bool target_was_disturbed(struct target *target);

/* Ends the job and waits for its memory to be released. Returns 1 if it was, 0 if not, or -1. */
int target_clear(struct target *target, struct reading *now, struct error *err);

/* Runs berth-selftest-job once, or twice in a row, and calls target_open() for the first run. */
int target_start(struct target *target, const char *lease, bool twice, struct error *err);

/* Waits for the job's next process, and has it make a context. */
int target_open(struct target *target, struct error *err);

void target_stop(struct target *target);

/* Returns the option "gpu-mem=..." for a share of this size. */
struct label share_option(int64_t bytes);

/* Measures how much the GPU's usage has grown since before the job. */
int target_growth(struct target *target, int64_t *growth, struct error *err);

struct taken {
    int64_t bytes;
    bool refused; /* it stopped at an out-of-memory error */
};

/* Makes the job allocate up to `most` more bytes. Running out of memory is not a failure. */
int target_take(struct target *target, const char *route, const char *kind, int64_t most,
                struct taken *taken, struct error *err);

/* Makes the job free everything that it allocated. */
int target_free(struct target *target, struct error *err);
