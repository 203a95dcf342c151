/*
 * Cuts a stream of output into the lines that a terminal would show, less colours and other escape
 * sequences. Lines that are too long, or hold binary data, are dropped.
 */
#pragma once

#include "base/buffer.h"

#define SCREEN_LONGEST_LINE 65536

enum screen_event {
    SCREEN_NOTHING, /* the bytes ran out */
    SCREEN_REDRAW, /* the cursor went back over the text; if a line break follows, it comes again */
    SCREEN_LINE,
};

/* A zeroed struct is a blank screen. */
struct screen {
    struct buffer line; /* after an event, its text */
    enum { IN_TEXT, IN_ESCAPE, IN_CONTROL, IN_STRING } state;
    enum { LINE_OPEN, LINE_DRAWN, LINE_ENDED, LINE_SPOILED } phase;
};

/* Takes bytes, moving `*bytes` on, up to the next event. */
enum screen_event screen_next(struct screen *screen, const char **bytes, const char *end);
void screen_free(struct screen *screen);
