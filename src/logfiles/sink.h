/* Where the reader of one file sends what it finds. */
#pragma once

#include <stddef.h>

#include "logfiles/logfiles.h"

/* One for all files. */
struct log_output {
    log_visitor *visit;
    void *data;
    size_t count;         /* How many values were reported. */
    struct error warning; /* Only the first is kept. */
};

struct sink {
    struct log_output *output;
    const char *path, *origin;
};

static inline void sink_report(const struct sink *sink, enum log_format format, const char *name,
                               double step, double value)
{
    sink->output->count++;
    sink->output->visit(&(struct log_value){format, sink->origin, name, step, value},
                        sink->output->data);
}

#define DAMAGED_RECORD "has a damaged record, which was skipped"

/* `problem` completes a sentence that begins with the file's path. */
static inline void sink_warn(const struct sink *sink, const char *problem)
{
    if (!*sink->output->warning.text)
        error_set(&sink->output->warning, true, 0, "%s %s", sink->path, problem);
}
