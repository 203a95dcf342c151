/* Reads a job's metrics from its output and its log files as they arrive, in bounded memory. */
#pragma once

#include "base/json.h"
#include "logfiles/logfiles.h"

/* Any of these may be NULL. The metrics keep their own copies and references. */
struct metrics_options {
    const char *step;               /* The metric that counts the steps, if it is not "step". */
    const char *watch;              /* The metric whose value is kept at each rung of halving.h. */
    const struct strings *patterns; /* The NAME=PATTERN of each --metric. */
    json_t *earlier_summary, *earlier_curves; /* Those of the trial's previous attempt. */
    const char *rungs;                        /* The text of --rungs. */
};

struct metrics;

/* Refuses a list of NAME=PATTERN that metrics_create() would. */
int metrics_check_patterns(const struct strings *patterns, struct error *err);

/* It fails only if a pattern or the rungs are bad. */
struct metrics *metrics_create(struct metrics_options options, struct error *err);
void metrics_destroy(struct metrics *metrics);

/* Takes output in pieces of any size. Returns whether a metric changed. */
bool metrics_feed(struct metrics *metrics, const char *bytes, size_t length);

/* Reads a last line that has no line break. */
void metrics_finish(struct metrics *metrics);

/* A log_visitor that takes one value from a log file. `data` is the metrics. */
void metrics_record(const struct log_value *value, void *data);

/*
 * Reads all of a saved log, which may be text, a log file or a folder of them. "-" is standard
 * input. On success, `err` holds a warning or an empty text.
 */
int metrics_read_saved(struct metrics *metrics, const char *path, struct error *err);

/*
 * Returns {NAME: {"last", "min", "max", "count", "step"}} for the whole trial, in order of first
 * appearance. A last value that is not finite is null. min and max ignore such values, and are null
 * if there was no other. A progress bar's redraw sets the last value. It counts for min and max
 * only until the metric has appeared in two complete lines. The short name of a series that has a
 * fuller one gives that in "alias_of".
 */
json_t *metrics_summary(const struct metrics *metrics);

/* Returns {NAME: [[step, value], ...]}, thinned evenly to a bounded number of points. */
json_t *metrics_curves(const struct metrics *metrics);

/* Says which metric that the user named was not read, and what to do. It may return NULL. */
char *metrics_problem(const struct metrics *metrics);

/* How far the job has come, by its output. Neither count ever falls. */
struct output_progress {
    double steps;  /* The sum of the rises of its step, which may start again in each epoch. */
    int64_t lines; /* How many complete lines of metrics it printed before any step. */
};

struct output_progress metrics_progress(const struct metrics *metrics);

/*
 * Returns the watched metric at each rung that this attempt has reached, or null where it was not
 * finite. The list only grows. It begins at rung `first`, as earlier attempts passed the others.
 */
json_t *metrics_rungs(const struct metrics *metrics, int *first);
size_t metrics_rung_count(const struct metrics *metrics);
