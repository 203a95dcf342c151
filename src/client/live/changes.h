/* Keeps up with the daemon's jobs. daemon/requests/changes.c describes the replies. */
#pragma once

#include "client/client.h"

struct change_feed {
    struct berth *client;
    const char *batch;    /* the id of the one batch to follow, or NULL for all */
    char *const *members; /* The jobs' views have only these, and their "history". */
    json_t *cursor;
};

/*
 * Returns the next page of changes. The first reply always says that some were "missed". A caller
 * that reads every job after that reply, and then goes on with the feed, misses nothing.
 */
json_t *change_feed_next(struct change_feed *feed, struct error *err);

/* A stretch of a batch's jobs: those after the first `after`, up to the first `until`. */
struct job_range {
    const char *batch;
    int64_t after, until;
};

/* Visits the range's jobs in order. A visitor must not use the client. */
int change_feed_list(const struct change_feed *feed, struct job_range range,
                     void visit(json_t *view, void *data), void *data, struct error *err);

void change_feed_free(struct change_feed *feed);
