/* What sharing GPUs did for some jobs, or could have done. */
#pragma once

#include "base/json.h"

/* A zeroed one has no jobs. Times are seconds of a whole GPU. */
struct sharing {
    size_t jobs, ended_auto_jobs;
    bool shared;            /* Some attempt shared its GPU, or may have. */
    double kept, restarted; /* what attempts used, by whether berth kept their work */
    double measured, alone; /* what the measured ones used, and would have used alone */

    /* These cover the jobs that used memory on exactly one GPU. */
    size_t on_one_gpu, with_utilization;
    uint64_t peaks, utilizations;
};

void sharing_add(struct sharing *sharing, const json_t *job);

/* Returns the speed over that with a GPU for each job, or 0 if it was not measured. */
double sharing_gain(const struct sharing *sharing);
