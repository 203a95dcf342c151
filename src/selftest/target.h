/* A GPU under test: what has been learned of it, and the one job that the checks run on it. */
#pragma once

#include "model/lease.h"
#include "selftest/jobs.h"

/* What two counts of the same memory may differ by: rounding, page tables and a restless desktop.
 */
#define MEMORY_TOLERANCE ((int64_t)(192 * MIB))

/* Other programs may hold less than this on an idle GPU, as they may beside a whole-GPU job. */
#define IDLE_FOREIGN_LIMIT ((int64_t)FOREIGN_ALLOWANCE)

struct target {
    struct session *session;
    const json_t *gpu; /* as `berth gpus --json` gave it */
    const char *label;
    struct reading idle; /* just before the latest job */

    /* Learned with no guard, and the same for GPUs of one model: */
    struct profile {
        bool known;
        int64_t total;       /* as CUDA reports it */
        int64_t context;     /* what one costs */
        int64_t share, room; /* a share to test, and what that leaves beside a context */
        json_t *unsupported; /* by the name of a check: why the driver cannot do it */
    } profile;

    struct test_job job;
    json_t *opened;     /* the job's answer to "open" */
    int64_t uncharged;  /* the part of its context that berth has not charged; may be negative */
    bool driver_failed; /* its latest answer was an error from the driver */
};

/* Ends the job, and tells whether others have taken or freed memory on the card since it began. */
bool target_was_disturbed(struct target *target);

/* Ends the job, and waits until the card has its memory back. Returns whether it did, or -1. */
int target_clear(struct target *target, struct reading *now, struct error *err);

/* Runs berth-selftest-job on the cleared card, once or twice in a row, and opens the first. */
int target_start(struct target *target, const char *lease, bool twice, struct error *err);

/* Waits for the job's next process, and has it make a context. */
int target_open(struct target *target, struct error *err);

void target_stop(struct target *target);

/* "gpu-mem=...", for a share of this size. */
struct label share_option(int64_t bytes);

/* What the card holds beyond what it did before the job. */
int target_growth(struct target *target, int64_t *growth, struct error *err);

/* A member of the job's view that is a number. */
int target_job_number(struct target *target, const char *member, int64_t *value, struct error *err);

struct taken {
    int64_t bytes;
    bool refused; /* it stopped at an out-of-memory error */
};

/* Has the job take up to `most` more. Any other error than out-of-memory is a failure. */
int target_take(struct target *target, const char *route, const char *kind, int64_t most,
                struct taken *taken, struct error *err);

/* Has it free all that it took. */
int target_free(struct target *target, struct error *err);
