/* A queued job's output: from its pipe into the attempt's log, read for metrics on the way. */
#pragma once

#include "sweep/metrics.h"

struct output {
    int pipe; /* -1 once every writer has closed it */
    int log;  /* opened at the first byte: many jobs print nothing */
    const char *path;
    bool mid_line;
    bool written;  /* since somebody last cleared this */
    char *problem; /* why output was lost, if any was */
    struct metrics *metrics;
    bool metrics_changed;
};

/* Returns the end that the job writes to. `order` must outlive the output. */
int output_open(struct output *output, const json_t *order, struct error *err);

/* Moves one piece, and returns whether there may be more. It never blocks on the pipe. */
bool output_pump(struct output *output);

/* Adds a line of berth's own. With no log, as for `berth run`, it goes to standard error. */
void output_note(struct output *output, const char *text);

/* Saves the metrics' curves beside the log. */
void output_save_curves(const struct output *output);
void output_close(struct output *output);
