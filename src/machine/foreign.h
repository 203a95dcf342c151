/* Tracks the memory on one GPU that is not our jobs', and the processes that hold it. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

struct foreign_process {
    pid_t pid;
    int uid;       /* UNKNOWN unless the process has a name. */
    char name[16]; /* Empty unless the process is certainly alive and not ours. */
    uint64_t bytes, peak;
};

struct foreign_usage {
    struct foreign_process *list; /* Largest first. */
    size_t count;
    uint64_t bytes;   /* The memory to budget for: the named processes' peaks, plus `unnamed`. */
    uint64_t unnamed; /* The memory in use that no known, living process accounts for. */
    bool computing;   /* One of the processes has a CUDA context. */
};

/*
 * Applies the probe's sample of one GPU. `unlisted` is the memory that ledgers and claims account
 * for, but that the sample does not list under their processes.
 *
 * Set `pids_in_doubt` if the sample lists no process of some job, as happens when the driver
 * reports pids of another namespace. A listed process may then be ours, even if its pid names
 * another process here.
 */
void foreign_usage_update(struct foreign_usage *foreign, const json_t *sample, uint64_t unlisted,
                          bool pids_in_doubt);
void foreign_usage_free(struct foreign_usage *foreign);

/* Adds text such as "python (pid 4242, alice) holds 20 GiB". */
void foreign_usage_describe(struct buffer *out, const struct foreign_usage *foreign);
json_t *foreign_usage_to_json(const struct foreign_usage *foreign);
