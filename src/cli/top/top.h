/* The state of `berth top`. top_data.c reads it from the daemon, and draw.c draws it. */
#pragma once

#include "client/client.h"

enum page { PAGE_JOBS, PAGE_LOG };

struct top {
    struct berth *client;
    json_t *machine; /* the answer of client_gpus() */
    json_t *rows;    /* the views of running jobs, and then of waiting jobs and batches */
    size_t running;  /* how many of the rows are running jobs */
    bool truncated;  /* there are submissions past the last row */

    size_t selected, first; /* the row under the cursor, and the first row on the screen */
    enum page page;
    json_t *target;     /* the job whose log is open, or whose cancellation is being confirmed */
    struct strings log; /* the last lines of the open log */
    size_t scrolled;    /* how many lines of the log lie below the screen */
    bool confirming;
    char *message; /* replaces the help line until the next key */
    char *outage;  /* why the last reading failed, if the cause may pass */
};

/* Reads everything that the current page shows. The cursor stays on its job. */
int top_data_read(struct top *top, struct error *err);

/* Returns why a row waits. The answer is cached in the row until the next top_data_read(). */
const char *top_data_why(struct top *top, json_t *row);
void top_data_free(struct top *top);

/* Chooses colours and glyphs. Call it after ncurses has started. */
void draw_prepare(void);
void draw(struct top *top);
