/* `berth top`: a scene is read from the daemon, and then drawn. */
#pragma once

#include "client/client.h"

enum page { PAGE_JOBS, PAGE_LOG };

struct top {
    struct berth *client;
    json_t *machine; /* as client_gpus() answers */
    json_t *rows;    /* views: running jobs, then waiting jobs and batches. Those gain a "why" */
    size_t running;  /* how many of the rows */
    bool more;       /* there are submissions past the last row */

    size_t chosen, first; /* rows: the one under the cursor, and the first on the screen */
    enum page page;
    json_t *subject;    /* the job whose log is open, or that a question is about */
    struct strings log; /* its last lines */
    size_t scrolled;    /* how many of those lie below the screen */
    bool confirming;
    char *message; /* stands in for the help line until the next key */
};

/* Reads all that the page shows. The cursor stays on its job. */
int scene_read(struct top *top, struct error *err);

/* Why a waiting row waits. It asks the daemon once for each scene. */
const char *scene_why(struct top *top, json_t *row);
void scene_free(struct top *top);

/* Chooses colours and glyphs, once ncurses has begun. */
void draw_prepare(void);
void draw(struct top *top);
