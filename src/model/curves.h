/*
 * The curves that are kept beside an attempt's log: those of its metrics, and the course of its use
 * of each GPU. A failure to write one is ignored, as a full disk must not end a job.
 */
#pragma once

#include "base/json.h"
#include "model/job.h"

/*
 * The file of metrics holds {NAME: [[step, value], ...]} for the whole trial. Reading returns NULL
 * if there is no such file, or it cannot be read.
 */
json_t *curves_read(const char *log);
void curves_write(const char *log, const json_t *curves);

/*
 * These read a file or its text, and spend no time on parsing the curves that are not wanted. A
 * NULL filter wants them all.
 */
typedef bool curve_filter(const char *name, const void *data);
json_t *curves_read_some(const char *log, curve_filter *wanted, const void *data);
json_t *curves_parse(const char *text, curve_filter *wanted, const void *data);

/* A course's file is an array of these, in order of time. Each holds until the next begins. */
struct course_point {
    uint32_t tenths; /* when it begins, in tenths of a second since the attempt's start */
    uint32_t mib;    /* the most memory that the attempt held */
    int32_t load;    /* its mean part of the GPU's utilisation in percent, or UNKNOWN */
};

enum { COURSE_MAX_POINTS = 1024 };

struct course {
    struct course_point points[COURSE_MAX_POINTS];
    size_t count;
};

/* `logs` has a folder for each batch. `gpu` is an index into the attempt's "gpu_uuids". */
char *course_path(const char *logs, struct job_id id, size_t attempt, size_t gpu);

/* A file that is missing or cannot be read gives no points. */
void course_read(const char *path, struct course *course);

/* When the file is full, its older half is thinned. */
void course_append(const char *path, struct course_point point);

/*
 * Merges neighbours among the first `count` points, for as long as they last no more than `tenths`
 * together. A merged point keeps their highest memory.
 */
void course_thin(struct course *course, size_t count, double tenths);
