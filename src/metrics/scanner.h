/* Finds the readings in each line of a job's output, and skips text that only looks like them. */
#pragma once

#include "metrics/diagnostics.h"
#include "metrics/pairs.h"
#include "metrics/sections.h"
#include "metrics/shapes.h"
#include "metrics/tables.h"

/* A zeroed struct with a `pairs.step_name` is ready. */
struct scanner {
    struct pairs pairs;
    struct shapes shapes;
    struct tokens tokens;
    struct diagnostics diagnostics;
    struct table table;
    struct section section;
    bool in_recap;
    struct buffer wrapped; /* A name that ended the last line, whose value may begin this one. */
    struct buffer joined;  /* That name, and then this line. */
};

/*
 * Replaces the readings with those of the line. A redraw may be repeated as a complete line, so it
 * does not affect how the next line is read.
 */
void scanner_read(struct scanner *scanner, const char *line, bool redraw,
                  struct readings *readings);
void scanner_free(struct scanner *scanner);
