/* The attempts and GPUs of a page's charts of memory and load. */
#pragma once

#include "base/json.h"

/* Times are Unix times here. On the page they are milliseconds since `origin`. */
struct timeline {
    const char *logs; /* the "logs" of client_gpus() */
    double origin;
    double from, to; /* The charts show this stretch, which decides how fine the courses are. */
};

/* Widens the stretch to cover a job's attempts. It may begin as 0 to 0. */
void timeline_cover(struct timeline *timeline, const json_t *job);

/*
 * Returns the job's attempts. One that is long enough to show a shape has "courses", with one
 * [milliseconds since its start, MiB, load, ...] for each of its GPUs.
 */
json_t *timeline_attempts(const struct timeline *timeline, const json_t *job);

/*
 * Returns an object with the GPUs of the array from client_gpus(), and those of other machines that
 * the jobs ran on. An attempt's "gpus" are its keys.
 */
json_t *timeline_gpus(const json_t *gpus, const json_t *jobs);
