/* The memory on one GPU that is not our jobs', and who holds it. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

struct foreign_process {
    pid_t pid;
    int uid;       /* or UNKNOWN */
    char name[16]; /* empty unless it is surely alive and not ours */
    uint64_t bytes, peak;
};

struct foreign_usage {
    struct foreign_process *list; /* largest first */
    size_t count;
    uint64_t bytes;   /* to budget for: the peaks of the named ones, and all that is unexplained */
    uint64_t unnamed; /* the part of that with no living process known to be behind it */
    bool computing;   /* one of them has a CUDA context */
};

/*
 * Takes in the probe's sample of one GPU. `unlisted` is what ledgers and claims explain there that
 * the sample does not list under them. With `pids_in_doubt` that includes a job of which it lists
 * nothing, as happens where the driver's pids are those of another namespace. A listed process may
 * then be ours, even if some other process has that pid here.
 */
void foreign_usage_update(struct foreign_usage *foreign, const json_t *sample, uint64_t unlisted,
                          bool pids_in_doubt);
void foreign_usage_free(struct foreign_usage *foreign);

/* Adds "python (pid 4242, alice) holds 20 GiB" and the like. */
void foreign_usage_describe(struct buffer *out, const struct foreign_usage *foreign);
json_t *foreign_usage_to_json(const struct foreign_usage *foreign);
