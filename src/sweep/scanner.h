/* Finds the names and numbers in lines of output, and passes over what only looks like them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define READING_NAME_SIZE 96
#define READINGS_MAX 256 /* in a line */

struct reading {
    char name[READING_NAME_SIZE];
    size_t length;
    double value;
};

/* Python quotes source code below a warning and in a traceback. */
struct quoting {
    bool after_warning, in_traceback;
    size_t margin; /* the traceback's, as a launcher may put its rank before each line */
};

/* A zeroed struct with a `step_name` is ready. */
struct scanner {
    const char *step_name;
    struct reading *readings; /* those of the last line */
    size_t count, capacity;
    struct quoting quoting;
};

/* A redraw may come again as a line, so it has no bearing on how the next is read. */
void scanner_read(struct scanner *scanner, const char *line, bool redraw);
void scanner_free(struct scanner *scanner);
